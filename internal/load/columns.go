package load

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
)

// addColumns adds a file's columns to those of the files before it, and settles how the task is
// to read their names and numbers.
func (in *inference) addColumns(ctx context.Context, f *file, found *survey) error {
	names := found.names()
	in.matchNames(f, names)
	for _, name := range names {
		stored := f.format.NameOf(name)
		asWritten := slices.Contains(in.options.Text, name) || slices.Contains(in.options.Text, stored)
		found.columns[name].wantedAsText = asWritten || in.existing[stored].IsText()
		if in.truths[stored] |= found.columns[name].truths; asWritten {
			in.truths[stored] |= otherThanTruths
		}
	}
	style, err := chooseStyle(f, found, in.options)
	if err != nil {
		return err
	}
	for _, name := range names {
		column, stored := found.columns[name], f.format.NameOf(name)
		if _, seen := in.kinds[stored]; !seen {
			in.names = append(in.names, stored)
		}
		kinds := column.kindsUnder(style, in.options)
		if in.possible[stored] |= kinds; column.wantedAsText {
			kinds = textValues
		}
		in.kinds[stored] |= kinds
		if kinds&textValues == 0 && (style == commaStyle || !column.fits(plainStyle)) {
			f.format.DecimalMark = decimalMarks[style] // respelling takes time, so only if it is needed
		}
		if column.wantedAsText {
			in.foundAsText[name], in.foundAsText[stored] = true, true
		}
	}
	in.report.say("%s: %s, %s.", f.name, describeFormat(f.format), countOf(found.rows, "row"))
	for _, name := range names {
		if stored := f.format.NameOf(name); stored != name {
			in.report.say("Column %q goes into %q.", name, stored)
		}
		if !in.needsFit(f.format.NameOf(name)) {
			in.explainText(name, found.columns[name], style, f)
		}
	}
	return in.fitColumns(ctx, f, found, style)
}

// matchNames sends a column to the one of the datasource, or of an earlier file, whose name differs
// only in letter case. Names that one side tells apart by case are left alone.
func (in *inference) matchNames(f *file, names []string) {
	known := slices.Concat(in.names, slices.Collect(maps.Keys(in.existing)))
	known = slices.DeleteFunc(known, func(name string) bool { return name == schema.TimeColumn || name == in.time.name })
	slices.Sort(known)
	theirs, ours := byLowerCase(slices.Compact(known)), byLowerCase(slices.Concat(names, in.options.Exclude))
	for _, name := range names {
		if key := strings.ToLower(name); len(theirs[key]) == 1 && len(ours[key]) == 1 && theirs[key][0] != name {
			f.rename(name, theirs[key][0])
		}
	}
}

func byLowerCase(names []string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range names {
		key := strings.ToLower(name)
		groups[key] = append(groups[key], name)
	}
	return groups
}

func (f *file) rename(from, to string) {
	if f.format.Renames == nil {
		f.format.Renames = map[string]string{}
	}
	f.format.Renames[from] = to
}

// settleColumns gives each column its type, once all files have been read.
func (in *inference) settleColumns() error {
	for _, name := range in.options.Text {
		if !in.foundAsText[name] {
			return fault.New(fault.Invalid, "--text %q: the files have no such column besides the time", name)
		}
	}
	for _, name := range in.names {
		if name == "" || name == schema.TimeColumn {
			return fault.New(fault.Invalid, "a column named %q cannot be stored beside the time; rename it, or leave it out with --exclude", name)
		}
		t, conversion, err := in.settleColumn(name)
		if err != nil {
			return err
		}
		if in.table.columns = append(in.table.columns, schema.Column{Name: name, Type: t}); conversion != "" {
			in.table.conversions[name] = conversion
		}
	}
	return nil
}

const lowering = "lower(%[1]s)"

// settleColumn returns a column's type, and what converts its values if they need that.
func (in *inference) settleColumn(name string) (t schema.Type, conversion string, err error) {
	if in.needsFit(name) {
		if fit := in.fits[name]; fit.fraction != nil {
			in.table.widened = append(in.table.widened, fit)
		}
		return in.fits[name].settle(in.table.timeFormat, in.report)
	}
	if in.truths[name] == capitalTruths {
		conversion = lowering
		in.report.say("Column %q is stored as true and false, in lower case; --text keeps it as written.", name)
	}
	switch t = in.kinds[name].columnType(); {
	case in.foundAsText[name]:
		t = schema.String
	case in.existing[name] == schema.JSON:
		t = schema.JSON
	}
	t, err = in.chosenType(name, t)
	return cmp.Or(t, schema.String), conversion, err
}
