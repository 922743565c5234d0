package load

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
)

// choice is a setting that would settle a refusal. Its option is a field of a request to Path.
type choice struct {
	Option string `json:"option"`
	Value  string `json:"value"`
}

// doubt is a refusal that any of some choices settles.
type doubt struct {
	error
	choices []choice
}

func (d doubt) Unwrap() error { return d.error }

// fittingTypes returns the types that keep all of some values, the narrowest first.
func (kinds valueKinds) fittingTypes() []schema.Type {
	switch narrowest := (kinds &^ quotedValues).columnType(); {
	case narrowest == schema.String:
		return []schema.Type{schema.String}
	case narrowest == schema.Null, narrowest == schema.Long && kinds&hugeValues == 0:
		return []schema.Type{schema.Long, schema.Double, schema.String}
	case narrowest == schema.Float:
		return []schema.Type{schema.Float, schema.Double, schema.String}
	default:
		return []schema.Type{narrowest, schema.String}
	}
}

// typesFor returns those that a column may be given. Text in the datasource stays text.
func (in *inference) typesFor(name string) []schema.Type {
	if in.existing[name].IsText() {
		return []schema.Type{schema.String}
	}
	return in.possible[name].fittingTypes()
}

// chosenType returns the type that the user gave a column, or else the inferred one.
func (in *inference) chosenType(name string, inferred schema.Type) (schema.Type, error) {
	chosen, given := in.options.Types[name]
	if !given {
		return inferred, nil
	}
	fitting := in.typesFor(name)
	if at := slices.IndexFunc(fitting, func(t schema.Type) bool { return t.SQLName() == chosen }); at >= 0 {
		return fitting[at], nil
	}
	return inferred, doubt{
		fault.New(fault.Invalid, "column %q cannot be %s, which would not keep all its values", name, schema.Quote(chosen)),
		[]choice{{"text", name}},
	}
}
