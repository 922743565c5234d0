package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// parquetField is a top-level column that is wanted. Unless it is one plain value, each row is put
// together from its leaves as JSON.
type parquetField struct {
	*choice
	root   *parquetNode
	leaves []*parquetColumn
}

// parquetNode is a column or a group within a field.
type parquetNode struct {
	name                string
	kind                groupKind
	repeated            bool
	defined, repetition byte // the levels at which it is present, and repeats
	children            []*parquetNode
	from, to            int // its leaves, among those of the field
}

type groupKind uint8

const (
	structGroup  groupKind = iota
	wrapperGroup           // it stands for its one child
	mapGroup               // its one child repeats, and is an entryGroup
	entryGroup             // a name and a value
)

func (f *parquetField) isPlain() bool {
	return f.root.children == nil && !f.root.repeated && f.flat == nil && (!f.asJSON || !f.leaves[0].isJSON)
}

// describe adds a column's leaves to the field. It fails on one whose type has no counterpart.
func (f *parquetField) describe(column *parquet.Column, leafOf func(*parquet.Column) (*parquetColumn, error), depth int) (*parquetNode, error) {
	n := &parquetNode{
		name: column.Name(), repeated: column.Repeated(), from: len(f.leaves),
		defined: byte(column.MaxDefinitionLevel()), repetition: byte(column.MaxRepetitionLevel()),
	}
	if depth > MaxNesting/2 || !column.Leaf() && len(column.Columns()) == 0 {
		return nil, fault.New(fault.Unsupported, "column %q is an empty group, or is nested more than %d deep; leave it out", column.Path()[0], MaxNesting/2)
	}
	if column.Leaf() {
		leaf, err := leafOf(column)
		f.leaves, n.to = append(f.leaves, leaf), n.from+1
		return n, err
	}
	for _, child := range column.Columns() {
		described, err := f.describe(child, leafOf, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, described)
	}
	n.to = len(f.leaves)
	if only, logical := n.children[0], column.Type().LogicalType(); logical != nil && len(n.children) == 1 && only.repeated {
		switch logical.Value.(type) {
		case *format.ListType:
			// The repeated child wraps the element, except in older files, where it is the element.
			if n.kind = wrapperGroup; len(only.children) == 1 && only.name != "array" && !strings.HasSuffix(only.name, "_tuple") {
				only.kind = wrapperGroup
			}
		case *format.MapType:
			if len(only.children) == 2 {
				n.kind, only.kind = mapGroup, entryGroup
			} else if len(only.children) == 1 { // a map with no values is a list of its keys
				n.kind, only.kind = wrapperGroup, wrapperGroup
			}
		}
	}
	return n, nil
}

// isSimpleList reports whether the field is a list of plain values.
func (f *parquetField) isSimpleList() bool {
	n, repeats := f.root, 0
	for ; ; n = n.children[0] {
		if n.repeated {
			repeats++
		}
		if n.kind != wrapperGroup {
			return n.children == nil && repeats == 1
		}
	}
}

// assembler reads a field of one row group. One that is not plain is put together by Dremel's levels.
type assembler struct {
	*parquetField
	cursors []*parquetCursor
	jsonRows
	err error
}

func (a *assembler) sawInvalidText() bool {
	return slices.ContainsFunc(a.cursors, func(c *parquetCursor) bool { return c.sawInvalidText })
}

// appendRow puts together the next row of a field that is not plain.
func (a *assembler) appendRow(record *nestedSize) error {
	if a.value(a.root); a.err == nil {
		a.err = a.endRow(a.choice, record)
	}
	return a.err
}

// read fills dst with the next rows, which unless the field is plain are those that were appended.
func (a *assembler) read(rows int, dst *vector.Vector) {
	if a.isPlain() {
		a.cursors[0].read(rows, dst)
		a.finishPlain(dst)
		return
	}
	element := schema.Null
	if a.isSimpleList() {
		element = a.cursors[0].widest
	}
	a.finish(a.choice, element, dst)
}

// levels returns those of a node's next slot. Past the end of the column, nothing repeats.
func (a *assembler) levels(n *parquetNode, mayEnd bool) (repetition, definition byte) {
	cursor := a.cursors[n.from]
	if !a.ready(cursor, mayEnd) {
		return 0, 0
	}
	if len(cursor.repetitions) > 0 {
		repetition = cursor.repetitions[cursor.slot]
	}
	if cursor.defined > 0 {
		definition = cursor.definitions[cursor.slot]
	}
	return repetition, definition
}

func (a *assembler) ready(cursor *parquetCursor, mayEnd bool) bool {
	if a.err != nil {
		return false
	}
	err := cursor.ensurePage()
	if !mayEnd || !errors.Is(err, io.EOF) {
		a.err = err
	}
	return err == nil
}

// skip passes the one slot that each leaf has for a node that is absent.
func (a *assembler) skip(n *parquetNode) {
	for _, cursor := range a.cursors[n.from:n.to] {
		if a.ready(cursor, false) {
			cursor.slot++
		}
	}
}

func (a *assembler) value(n *parquetNode) {
	switch _, definition := a.levels(n, false); {
	case n.repeated:
		a.text = append(a.text, '[')
		a.repeats(n)
		a.text = append(a.text, ']')
	case definition < n.defined:
		a.skip(n)
		a.text = append(a.text, "null"...)
	default:
		a.present(n)
	}
}

func (a *assembler) repeats(n *parquetNode) {
	if _, definition := a.levels(n, false); definition < n.defined {
		a.skip(n)
		return
	}
	for a.err == nil {
		a.members++
		if a.present(n); a.err == nil {
			a.err = a.checkSize()
		}
		if repetition, _ := a.levels(n, true); repetition < n.repetition {
			return
		}
		a.text = append(a.text, ',')
	}
}

func (a *assembler) present(n *parquetNode) {
	switch {
	case n.children == nil:
		a.leaf(a.cursors[n.from])
	case n.kind == wrapperGroup:
		a.value(n.children[0])
	case n.kind == mapGroup:
		a.text = append(a.text, '{')
		a.repeats(n.children[0])
		a.text = append(a.text, '}')
	case n.kind == entryGroup:
		start := len(a.text)
		a.value(n.children[0])
		a.endKey(start)
		a.value(n.children[1])
	default:
		a.text = append(a.text, '{')
		for i, child := range n.children {
			a.startMember(i, child.name)
			a.value(child)
		}
		a.text = append(a.text, '}')
	}
}

func (a *assembler) leaf(cursor *parquetCursor) {
	if !a.ready(cursor, false) {
		return
	}
	if values, at := &cursor.pageValues, cursor.value; a.asJSON && cursor.isJSON && isValidText(values, at) && json.Valid(values.Text(at)) {
		a.text, a.members = append(a.text, values.Text(at)...), a.members+bytes.Count(values.Text(at), []byte(","))
	} else {
		a.appendLeaf(values, at, cursor.sawInvalidText)
	}
	cursor.slot, cursor.value = cursor.slot+1, cursor.value+1
}
