package load

import (
	"bytes"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// truthKinds says how far a column is from holding only true and false. Spreadsheets write those
// as TRUE and Python as True, and a filter should find them all.
type truthKinds uint8

const (
	capitalTruths truthKinds = 1 << iota
	otherThanTruths
)

func isTruth(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

// surveyTruths allows capitals only in a delimited file: other formats have booleans of their own.
func surveyTruths(values *vector.Vector, isDelimited bool) (kinds truthKinds) {
	for row := range values.Len() {
		if values.IsNull(row) {
			continue
		}
		if values.Type != schema.String {
			return otherThanTruths
		}
		switch text := values.Text(row); {
		case len(text) == 0 || string(text) == "true" || string(text) == "false":
		case isDelimited && isTruth(text):
			kinds = capitalTruths
		default:
			return otherThanTruths
		}
	}
	return kinds
}
