package input

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

const millisPerDay = 24 * 60 * 60 * 1000

// converter fills dst with the values from up to to of a page or dictionary. None is null.
// ORC and Avro give their values in the same form, so that one set of rules serves all three.
type converter func(values encoding.Values, from, to int, dst *vector.Vector)

// parquetColumn is a leaf of a Parquet file's schema.
type parquetColumn struct {
	index   int  // among the file's leaf columns
	defined byte // the definition level of a value
	isNull  bool // it has Parquet's null type
	isJSON  bool // its text is marked as JSON
	convert converter
}

func leafElements(metadata *format.FileMetaData) []*format.SchemaElement {
	var leaves []*format.SchemaElement
	for i := range metadata.Schema {
		if metadata.Schema[i].Type.Valid {
			leaves = append(leaves, &metadata.Schema[i])
		}
	}
	return leaves
}

func newParquetColumn(leaf *parquet.Column, element *format.SchemaElement, binaryAsString bool, dating calendar) (*parquetColumn, error) {
	column := &parquetColumn{index: leaf.Index(), defined: byte(leaf.MaxDefinitionLevel())}
	_, column.isJSON = element.LogicalType.Value.(*format.JsonType)
	if _, column.isNull = element.LogicalType.Value.(*format.NullType); column.isNull {
		column.convert = func(_ encoding.Values, from, to int, dst *vector.Vector) { setAbsent(dst, to-from) }
	} else if column.convert = converterOf(leaf.Type(), element, binaryAsString, dating); column.convert == nil {
		return nil, fault.New(fault.Unsupported, "column %q has the Parquet type %s, which is not supported; leave it out", leaf.Path()[0], leaf.Type())
	}
	return column, nil
}

// converterOf returns nil for a type that has no counterpart.
func converterOf(t parquet.Type, element *format.SchemaElement, binaryAsString bool, dating calendar) converter {
	logical := element.LogicalType.Value
	if known := t.LogicalType(); logical == nil && known != nil {
		logical = known.Value // the library derives it from an older file's converted type
	}
	if element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval {
		return nil
	}
	switch logical := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return convertText
	case *format.UUIDType:
		return convertBytes(appendUUID)
	case *format.Float16Type:
		return convertHalves
	case *format.DateType:
		return dating.convertDates()
	case *format.TimestampType:
		return dating.convertTimestamps(perMilli(logical.Unit), logical.IsAdjustedToUTC)
	case *format.TimeType:
		return convertTimes(schema.Long, 1, 1)
	case *format.DecimalType:
		if logical.Scale < 0 || logical.Scale > maxDecimalScale {
			return nil
		}
		return convertDecimals(int(logical.Scale))
	case *format.IntType:
		if !logical.IsSigned {
			return convertUnsigned
		}
	}
	switch t.Kind() {
	case parquet.Boolean:
		return convertBooleans
	case parquet.Int32, parquet.Int64:
		return convertIntegers
	case parquet.Int96:
		return dating.convertInt96()
	case parquet.Float, parquet.Double:
		return convertFloating
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return convertBinary(binaryAsString)
	}
	return nil
}

func convertBinary(asString bool) converter {
	if asString {
		return convertText
	}
	return convertBytes(base64.StdEncoding.AppendEncode)
}

func perMilli(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MicroSeconds:
		return 1e3
	case *format.NanoSeconds:
		return 1e6
	}
	return 1
}

func widen[From int32 | uint32 | float32, To int64 | float64](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, value := range src {
		dst[i] = To(value)
	}
}

func convertIntegers(values encoding.Values, from, to int, dst *vector.Vector) {
	dst.Reset(schema.Long, to-from)
	if values.Kind() == encoding.Int32 {
		widen(dst.Longs, values.Int32()[from:to])
	} else {
		copy(dst.Longs, values.Int64()[from:to])
	}
}

// convertUnsigned gives text if a value is past the range of a long.
func convertUnsigned(values encoding.Values, from, to int, dst *vector.Vector) {
	if values.Kind() == encoding.Int32 {
		dst.Reset(schema.Long, to-from)
		widen(dst.Longs, values.Uint32()[from:to])
		return
	}
	if convertIntegers(values, from, to, dst); from < to && slices.Min(dst.Longs) < 0 {
		unsigned := values.Uint64()
		setTexts(dst, from, to, func(text []byte, i int) []byte { return strconv.AppendUint(text, unsigned[i], 10) })
	}
}

// convertTimes scales to milliseconds, rounding down.
func convertTimes(t schema.Type, multiplier, divisor int64) converter {
	return func(values encoding.Values, from, to int, dst *vector.Vector) {
		convertIntegers(values, from, to, dst)
		dst.Type = t
		// With constants, the compiler divides by multiplying.
		switch longs := dst.Longs; {
		case divisor == 1e3:
			for i, n := range longs {
				longs[i] = n/1e3 + n%1e3>>63
			}
		case divisor == 1e6:
			for i, n := range longs {
				longs[i] = n/1e6 + n%1e6>>63
			}
		case multiplier > 1:
			for i := range longs {
				longs[i] *= multiplier
			}
		}
	}
}

// convertInt96 reads the timestamps of Spark and Hive: nanoseconds of the day, then a Julian day.
func convertInt96(values encoding.Values, from, to int, dst *vector.Vector) {
	const julianDayOf1970 = 2440588
	dst.Reset(schema.Timestamp, to-from)
	for i, value := range values.Int96()[from:to] {
		nanos := int64(uint64(value[1])<<32 | uint64(value[0]))
		// Spark lets its latest times wrap round in microseconds, and this wraps them back.
		micros := (int64(int32(value[2]))-julianDayOf1970)*millisPerDay*1e3 + nanos/1e3 + nanos%1e3>>63
		dst.Longs[i] = micros/1e3 + micros%1e3>>63
	}
}

func convertFloating(values encoding.Values, from, to int, dst *vector.Vector) {
	if values.Kind() == encoding.Float {
		dst.Reset(schema.Float, to-from)
		widen(dst.Doubles, values.Float()[from:to])
	} else {
		dst.Reset(schema.Double, to-from)
		copy(dst.Doubles, values.Double()[from:to])
	}
}

func convertHalves(values encoding.Values, from, to int, dst *vector.Vector) {
	dst.Reset(schema.Float, to-from)
	for i := range dst.Doubles {
		half := binary.LittleEndian.Uint16(bytesAt(&values, from+i))
		exponent, fraction := int(half>>10&0x1f), float64(half&0x3ff)
		x := math.Ldexp(1024+fraction, exponent-25)
		switch {
		case exponent == 0:
			x = math.Ldexp(fraction, -24)
		case exponent == 0x1f && fraction == 0:
			x = math.Inf(1)
		case exponent == 0x1f:
			x = math.NaN()
		}
		dst.Doubles[i] = math.Copysign(x, float64(int16(half)))
	}
}

func convertBooleans(values encoding.Values, from, to int, dst *vector.Vector) {
	dst.Reset(schema.Boolean, to-from)
	bits := values.Boolean()
	for i := from; i < to; i++ {
		dst.Longs[i-from] = int64(bits[i/8] >> (i % 8) & 1)
	}
}

func bytesAt(values *encoding.Values, i int) []byte {
	if values.Kind() == encoding.ByteArray {
		data, offsets := values.ByteArray()
		return data[offsets[i]:offsets[i+1]]
	}
	data, size := values.FixedLenByteArray()
	return data[i*size : (i+1)*size]
}

// setTexts fills dst with the texts that appendText gives for from up to to.
func setTexts(dst *vector.Vector, from, to int, appendText func(text []byte, i int) []byte) {
	dict := &vector.Dict{Offsets: make([]uint32, 1, to-from+1)}
	for i := from; i < to; i++ {
		dict.Data = appendText(dict.Data, i)
		dict.Offsets = append(dict.Offsets, uint32(len(dict.Data)))
	}
	setDict(dst, dict)
}

// setDict fills dst with each value of dict in turn.
func setDict(dst *vector.Vector, dict *vector.Dict) {
	dst.Reset(schema.String, dict.Len())
	dst.Codes, dst.Dict = vector.Sequence(dst.Codes, 0, dict.Len()), dict
}

func convertBytes(appendText func(text, value []byte) []byte) converter {
	return func(values encoding.Values, from, to int, dst *vector.Vector) {
		setTexts(dst, from, to, func(text []byte, i int) []byte { return appendText(text, bytesAt(&values, i)) })
	}
}

// convertText copies, because the library reuses a page's memory and a Dict may be kept.
func convertText(values encoding.Values, from, to int, dst *vector.Vector) {
	if values.Kind() != encoding.ByteArray || from == to {
		convertBytes(func(text, value []byte) []byte { return append(text, value...) })(values, from, to, dst)
		return
	}
	data, offsets := values.ByteArray()
	dict := &vector.Dict{Data: slices.Clone(data[offsets[from]:offsets[to]]), Offsets: make([]uint32, to-from+1)}
	for i, offset := range offsets[from : to+1] {
		dict.Offsets[i] = offset - offsets[from]
	}
	setDict(dst, dict)
}

func appendUUID(text, value []byte) []byte {
	for _, length := range [...]int{4, 2, 2, 2} {
		text, value = append(hex.AppendEncode(text, value[:length]), '-'), value[length:]
	}
	return hex.AppendEncode(text, value)
}

const (
	maxDecimalScale  = 1000
	maxExactPower    = 22   // of ten, in a double
	maxExactUnscaled = 1e15 // a decimal with fewer digits survives the trip through a double
	maxExactDigits   = 15
	maxExactLength   = 300 // a longer decimal may be out of a double's range
)

// convertDecimals gives longs or doubles if they keep every digit, and otherwise text.
func convertDecimals(scale int) converter {
	return func(values encoding.Values, from, to int, dst *vector.Vector) {
		inBytes := values.Kind() != encoding.Int32 && values.Kind() != encoding.Int64
		fits := true
		if inBytes {
			dst.Reset(schema.Long, to-from)
			for i := 0; i < to-from && fits; i++ {
				dst.Longs[i], fits = bigEndianLong(bytesAt(&values, from+i))
			}
		} else {
			convertIntegers(values, from, to, dst)
		}
		unscaled := dst.Longs
		isInexact := func(n int64) bool { return n <= -maxExactUnscaled || n >= maxExactUnscaled }
		switch {
		case fits && scale == 0:
		case fits && scale <= maxExactPower && !slices.ContainsFunc(unscaled, isInexact):
			dst.Reset(schema.Double, to-from)
			power := math.Pow10(scale)
			for i, n := range unscaled {
				dst.Doubles[i] = float64(n) / power
			}
		default:
			var n big.Int
			setTexts(dst, from, to, func(text []byte, i int) []byte {
				if inBytes {
					setTwosComplement(&n, bytesAt(&values, i))
				} else {
					n.SetInt64(unscaled[i-from])
				}
				return appendDecimal(text, &n, scale)
			})
			if scale > 0 {
				narrowDecimals(dst)
			}
		}
	}
}

// narrowDecimals turns texts into doubles if only zeros make them long, as in Spark's default type, which
// has 18 decimals. If some need their text, the others are spelt as they would be in another batch.
func narrowDecimals(texts *vector.Vector) {
	dict := texts.Dict
	doubles, wide := make([]float64, dict.Len()), make([]bool, dict.Len())
	for i := range doubles {
		text := dict.Value(uint32(i))
		digits := bytes.Trim(text, "-0.")
		x, ok := vector.ParseDouble(text)
		doubles[i], wide[i] = x, !ok || len(digits)-bytes.Count(digits, []byte(".")) > maxExactDigits || len(text) > maxExactLength
	}
	if !slices.Contains(wide, true) {
		texts.Reset(schema.Double, len(doubles))
		copy(texts.Doubles, doubles)
		return
	}
	setTexts(texts, 0, len(doubles), func(text []byte, i int) []byte {
		if wide[i] {
			return append(text, dict.Value(uint32(i))...)
		}
		return vector.AppendDouble(text, doubles[i], 64)
	})
}

// bigEndianLong reads a two's complement integer of any length, if it fits.
func bigEndianLong(value []byte) (n int64, fits bool) {
	for i, b := range value {
		switch {
		case i == 0:
			n = int64(int8(b))
		case n<<8>>8 != n:
			return 0, false
		default:
			n = n<<8 | int64(b)
		}
	}
	return n, true
}

func setTwosComplement(n *big.Int, value []byte) {
	if n.SetBytes(value); len(value) > 0 && value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
}

func appendDecimal(text []byte, unscaled *big.Int, scale int) []byte {
	if unscaled.Sign() < 0 {
		text = append(text, '-')
	}
	start := len(text)
	text = unscaled.Abs(unscaled).Append(text, 10)
	if scale == 0 {
		return text
	}
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}
