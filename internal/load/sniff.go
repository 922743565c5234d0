package load

import (
	"bytes"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/orc"
)

const (
	sniffBytes   = 256 << 10
	sniffRecords = 200
	// mostTitleRecords is how far down a header is looked for.
	mostTitleRecords = 30
)

// startsAsJSON does not match a header such as [id],[name].
var startsAsJSON = regexp.MustCompile(`^\s*(\{|\[\s*(\{|\]|$))`)

// sniff returns the formats that a file may be in, judging by its start, the likeliest first.
// It returns none for an empty file.
func sniff(f *file, options Options) ([]input.FormatSpec, error) {
	text, err := input.OpenText(io.NewSectionReader(f.data, 0, f.size))
	var head []byte
	if err == nil {
		defer text.Close()
		head, err = io.ReadAll(io.LimitReader(text, sniffBytes))
	}
	if err != nil && len(bytes.TrimSpace(head)) == 0 { // otherwise the reader will meet it too, and name the line
		return nil, input.ReadFailure(f.name, err)
	}
	switch sample := string(head); {
	case strings.TrimSpace(sample) == "" && len(sample) < sniffBytes:
		return nil, nil
	case typedFormatOf(sample) != "":
		// Older writers do not mark text as text.
		return []input.FormatSpec{{Type: typedFormatOf(sample), BinaryAsString: true}, {Type: typedFormatOf(sample)}}, nil
	case strings.Contains(sample[:min(len(sample), 4)], "\x00"):
		return nil, fault.New(fault.Invalid, "%s is not Parquet, ORC or Avro, nor text in UTF-8 or in UTF-16 with a byte-order mark", f.name)
	case options.Delimiter == "" && looksLikeJSON(sample):
		return []input.FormatSpec{{Type: "json"}}, nil
	}
	return sniffDelimited(f.name, string(head), options)
}

// typedFormatOf names the format of a file that has a schema, or returns "". A header such as
// ORCID starts as ORC does, but text has none of the lowest bytes.
func typedFormatOf(sample string) string {
	for format, magic := range map[string]string{"parquet": "PAR1", "orc": orc.Magic, "avro_ocf": input.AvroMagic} {
		if strings.HasPrefix(sample, magic) && strings.ContainsAny(sample, "\x00\x02\x03\x08") {
			return format
		}
	}
	return ""
}

func isTyped(format string) bool { return format != "json" && format != "csv" && format != "tsv" }

// looksLikeJSON also looks past a first line, so that a comment or a code fence above JSON is
// reported as that.
func looksLikeJSON(sample string) bool {
	first, rest, _ := strings.Cut(strings.TrimSpace(sample), "\n")
	isRemark := strings.HasPrefix(first, "//") || strings.HasPrefix(first, "#") || strings.HasPrefix(first, "```")
	return startsAsJSON.MatchString(sample) || isRemark && startsAsJSON.MatchString(rest)
}

// sampleRecord is a record, not empty, from the start of a file.
type sampleRecord struct {
	line   int
	fields []string
	given  *spelling // the user's format of times, or nil
}

func (r sampleRecord) filled() int {
	count := 0
	for _, field := range r.fields {
		if strings.TrimSpace(field) != "" {
			count++
		}
	}
	return count
}

func (r sampleRecord) hasTime() bool {
	return slices.ContainsFunc(r.fields, r.isTime)
}

// isTime reports whether a field is a time, and not a bare number, which may be a name.
func (r sampleRecord) isTime(field string) bool {
	field = strings.TrimSpace(field)
	return isWrittenTime(field) || r.readsAsGiven(field) && classify([]byte(field)) == textValues
}

func (r sampleRecord) readsAsGiven(field string) bool {
	if r.given == nil {
		return false
	}
	_, ok := r.given.read(field)
	return ok
}

// hasTimeAt reports whether a column has a time in any spelling, which may be a number.
func (r sampleRecord) hasTimeAt(column int) bool {
	return column < len(r.fields) && (r.readsAsGiven(r.fields[column]) || slices.ContainsFunc(knownSpellings(), func(s *spelling) bool {
		_, ok := s.read(r.fields[column])
		return ok
	}))
}

// timeNameAt returns the first column whose field names a time column, or -1.
func (r sampleRecord) timeNameAt(options Options) int {
	return slices.IndexFunc(r.fields, func(field string) bool {
		if field = strings.TrimSpace(field); options.TimeColumn != "" {
			return strings.EqualFold(field, options.TimeColumn)
		}
		return rankOfName(field) < len(usualTimeNames)
	})
}

func (r sampleRecord) hasNumber() bool {
	return slices.ContainsFunc(r.fields, func(field string) bool { return classify([]byte(strings.TrimSpace(field))) != textValues })
}

func sniffDelimited(name, sample string, options Options) ([]input.FormatSpec, error) {
	lines := strings.SplitAfter(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(sample), "\n")
	if len(sample) == sniffBytes && len(lines) > 1 {
		lines = lines[:len(lines)-1] // it may be cut
	}
	skipped := 0
	if options.SkipLines != nil {
		skipped = *options.SkipLines
	}
	sample = strings.Join(lines[min(max(skipped, 0), len(lines)):], "")

	spec := input.FormatSpec{Type: "csv", FindColumnsFromHeader: true, SkipHeaderRows: skipped, Delimiter: options.Delimiter}
	var given *spelling
	if options.TimeFormat != "" {
		var err error
		if given, err = newSpelling(options.TimeFormat); err != nil {
			return nil, err
		}
	}
	if spec.Delimiter == "" {
		spec.Delimiter = likeliestDelimiter(sample, given)
	}
	if spec.Delimiter == "\x01" { // Hive's, which then separates a list's elements by the next character
		spec.ListDelimiter = "\x02"
	}
	if len(spec.Delimiter) > 1 {
		spec.Type = "tsv"
		sample = strings.ReplaceAll(sample, spec.Delimiter, "\x1f")
	}
	records := splitSample(sample, spec.Delimiter, given)
	if len(records) == 0 {
		return []input.FormatSpec{spec}, nil
	}
	header := records[0]
	if options.SkipLines == nil {
		header = belowTitle(records, findHeader(records), options)
		spec.SkipHeaderRows = header.line - 1
		if header.hasTime() || startsWithGivenNumber(records, header, options) {
			return nil, fault.New(fault.Invalid,
				"%s: this looks like data, not a header; add a line of column names, or say where it is with --skip-lines",
				input.Place{File: name, Line: int64(header.line)})
		}
	}
	// Padded names mean padded values. Otherwise a space is part of its value.
	spec.TrimSpaces = slices.ContainsFunc(header.fields, func(field string) bool { return strings.Trim(field, " ") != field })
	if options.Quoting != nil && !*options.Quoting {
		spec.Type = "tsv"
	}
	if spec.Delimiter != "\t" || options.Quoting != nil {
		return []input.FormatSpec{spec}, nil
	}
	// Spreadsheets quote in files with tabs, and most other programs do not.
	unquoted := spec
	unquoted.Type = "tsv"
	return []input.FormatSpec{spec, unquoted}, nil
}

func splitSample(sample, delimiter string, given *spelling) []sampleRecord {
	reader := csv.NewReader(strings.NewReader(sample))
	reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = rune(delimiter[0]), true, -1
	if len(delimiter) > 1 {
		reader.Comma = '\x1f'
	}
	var records []sampleRecord
	for len(records) < sniffRecords {
		fields, err := reader.Read()
		if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		if record := (sampleRecord{line, fields, given}); record.filled() > 0 {
			records = append(records, record)
		}
	}
	return records
}

// usualWidth returns the commonest number of fields above one, and how many records have it.
func usualWidth(records []sampleRecord) (width, count int) {
	counts := map[int]int{}
	for _, record := range records {
		fields := len(record.fields)
		if counts[fields]++; fields > 1 && (counts[fields] > count || counts[fields] == count && fields > width) {
			width, count = fields, counts[fields]
		}
	}
	return width, count
}

// likeliestDelimiter returns the one that gives the most records the same number of fields.
// The comma loses a tie, being the likeliest to appear in values.
func likeliestDelimiter(sample string, given *spelling) string {
	best, bestWidth, bestCount := ",", 0, 0
	for _, delimiter := range []string{"\t", ";", "|", ","} {
		records := splitSample(sample, delimiter, given)
		if len(records) == 0 {
			continue
		}
		// Quotes after padding hide nothing from the sample's reader, so the widths of the rows
		// may vary. The header's does not, and it must have the delimiter.
		if len(findHeader(records).fields) < 2 {
			continue
		}
		if width, count := usualWidth(records); count > bestCount || count == bestCount && width > bestWidth {
			best, bestWidth, bestCount = delimiter, width, count
		}
	}
	return best
}

// findHeader returns the fullest record of names above the data. What is above it is a title.
func findHeader(records []sampleRecord) sampleRecord {
	width, _ := usualWidth(records)
	var header sampleRecord
	for _, record := range records[:min(len(records), mostTitleRecords)] {
		isWide := 2*record.filled() > width
		if isData := record.hasNumber() || record.hasTime(); isData && header.line > 0 {
			break
		} else if !isData && isWide && record.filled() > header.filled() {
			header = record
		}
	}
	if header.line == 0 { // the names may be numbers, such as years
		return records[max(slices.IndexFunc(records, func(r sampleRecord) bool { return 2*r.filled() > width || r.hasTime() && len(r.fields) == width }), 0)]
	}
	// A record as full as the header is not a title to be dropped, unless all are as narrow as
	// the "name, value" pairs above an export.
	for _, record := range records {
		if record.line == header.line || width > 2 && record.filled() >= header.filled() {
			return record
		}
	}
	return header
}

// belowTitle returns a lower record than the supposed header if that one alone has a time column's
// name, and has it right above the first time. A title may be as wide as the header.
func belowTitle(records []sampleRecord, header sampleRecord, options Options) sampleRecord {
	if header.hasTime() || header.timeNameAt(options) >= 0 {
		return header
	}
	for i := 1; i < min(len(records), mostTitleRecords); i++ {
		record, next := records[i-1], records[i]
		if record.line <= header.line {
			continue
		}
		column := record.timeNameAt(options)
		if record.hasTime() || column < 0 && record.hasNumber() {
			break
		}
		if column < 0 || !next.hasTimeAt(column) || record.filled() < header.filled() {
			continue
		}
		// Under a name such as "Order date", the word "date" may start a line of units.
		if column >= len(header.fields) || !timeLikeName.MatchString(header.fields[column]) {
			return record
		}
	}
	return header
}

// startsWithGivenNumber reports whether the supposed header has a time where the records below it
// have theirs, in a format of the user's that is a bare number. Years elsewhere in it are names.
func startsWithGivenNumber(records []sampleRecord, header sampleRecord, options Options) bool {
	if header.given == nil || header.timeNameAt(options) >= 0 {
		return false
	}
	for column, field := range header.fields {
		if !slices.ContainsFunc(records, func(r sampleRecord) bool {
			return r.line > header.line && (column >= len(r.fields) || !r.readsAsGiven(r.fields[column]))
		}) {
			return header.readsAsGiven(field)
		}
	}
	return false
}
