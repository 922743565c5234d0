package expr

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// mapValues is the function of a call whose body is more than one plain call.
var mapValues = &Function{Name: "map_values"}

var errCombinations = fault.New(fault.Limit,
	"an expression over several lists would visit more than %d combinations of values in one batch of rows",
	MaxCombinations)

// IsMultiValued reports whether e is a multi-value string.
func IsMultiValued(e Expr) bool { return e.Type() == schema.MultiString }

// takeListsWhole converts the MultiString arguments that stand for their whole list: those where an
// array or JSON is asked for, and those that may be of any type and come with an array.
func (b *binding) takeListsWhole() {
	beside := false
	for i, arg := range b.args {
		kind := b.function.param(i).kind
		beside = beside || kind == arrayParam || arg.Type().IsArray()
	}
	for i, arg := range b.args {
		switch kind := b.function.param(i).kind; {
		case !IsMultiValued(arg):
		case kind == jsonParam:
			b.args[i] = plainCast(arg, schema.JSON)
		case kind == arrayParam, kind == anyParam && beside:
			b.args[i] = AsArray(arg)
		}
	}
}

// mapOverValues binds a call that has MultiString arguments. The function is bound as if each
// were a String, which gives the body that runs for every value. Nested calls join one body, so
// that a column which appears twice stands for the same value in both places.
func (b *binding) mapOverValues() Expr {
	var inputs []Expr
	columns := map[string]Expr{}
	standIn := func(e Expr) Expr {
		if _, isLambda := e.(*Lambda); isLambda || isConst(e) && !IsMultiValued(e) {
			return e
		}
		key := keyOf(e)
		if columns[key] == nil {
			columns[key] = elementColumn(len(inputs), e)
			inputs = append(inputs, e)
		}
		return columns[key]
	}
	lists := mappedLists(b.args)
	perValue := func(call *Call) Expr {
		switch {
		case !lists.areTestedBy(call) && (call.body == nil || !IsMultiValued(call)):
			return standIn(call)
		case call.body != nil:
			return Substitute(call.body, func(c *Column) Expr { return standIn(call.Args[c.Index]) })
		}
		return nil // some of its arguments test the values
	}
	for i, arg := range b.args {
		if _, isCall := arg.(*Call); isCall {
			b.args[i] = Replace(arg, func(c *Column) Expr { return standIn(c) }, perValue)
		} else {
			b.args[i] = standIn(arg)
		}
	}
	body := b.apply(b.function, b.args)
	if isConst(body) {
		return body
	}
	if !body.Type().IsScalar() {
		return b.reject("it cannot be applied to each value of a multi-value string; MV_TO_ARRAY makes that one value")
	}

	mapped := &Call{Func: mapValues, Args: inputs, Result: schema.MultiString, kernel: mappedKernel(), operands: len(inputs), body: body}
	if body.Type() == schema.Boolean {
		mapped.Result = schema.Boolean
	}
	// A plain call of the one input and constants keeps its name, for the planner to recognise.
	if call, ok := body.(*Call); ok && len(inputs) == 1 && call.depth == 1 && len(call.Args) > 0 &&
		call.Func.Name != Cast && !isConst(call.Args[0]) && allConst(call.Args[1:]) {
		mapped.Func, mapped.Args = call.Func, slices.Concat(inputs, call.Args[1:])
	}
	return fold(mapped)
}

func mappedKernel() kernel { return kernel{run: runMapped, mode: lazy, costly: true} }

func elementColumn(index int, of Expr) *Column {
	if IsMultiValued(of) {
		return &Column{Index: index, Of: schema.String}
	}
	return &Column{Index: index, Of: of.Type()}
}

// runMapped spreads each row into one row per combination of values, runs the body on those, and
// gathers the results.
func runMapped(f *frame) {
	inputs := make([]operand, len(f.body.reads))
	for slot, arg := range f.body.reads {
		inputs[slot] = f.nodes[arg].eval(f.rows, f.idle)
	}
	starts := f.countCombinations(inputs)
	strides := f.work.rows.take(f.rows)
	vector.Fill(strides, 1)
	for slot := range slices.Backward(inputs) {
		f.body.inputs[slot] = f.spread(&inputs[slot], starts, strides)
	}

	results := f.body.run(int(starts[f.rows]), nil)
	if f.call.Result == schema.Boolean {
		f.gatherTruth(&results, starts)
	} else {
		f.gatherValues(&results, starts)
	}
	f.work.release(results)
	for slot, input := range inputs {
		f.work.release(input)
		f.work.release(f.body.inputs[slot])
	}
	f.work.rows.put(starts)
	f.work.rows.put(strides)
}

// valuesIn returns where a row's values start, and how many there are.
func valuesIn(o *operand, row int) (first, count uint32) {
	row &= o.mask
	return o.Offsets[row], o.Offsets[row+1] - o.Offsets[row]
}

// countCombinations returns where the combinations of each row start, and then their total.
// An empty row counts as one null. A row that is idle or past the limit gets none.
func (f *frame) countCombinations(inputs []operand) []uint32 {
	starts := f.work.rows.take(f.rows + 1)
	starts[0] = 0
	spare := uint64(MaxCombinations)
	for row := range f.rows {
		product, widest := uint64(1), uint64(1)
		for i := range inputs {
			if inputs[i].Type == schema.MultiString {
				_, count := valuesIn(&inputs[i], row)
				product, widest = min(product*uint64(max(count, 1)), 1<<31), max(widest, uint64(count))
			}
		}
		switch {
		case f.out.IsNull(row):
			product = 0
		case product == widest: // no more than the input holds
		case product > spare:
			f.fail(row, errCombinations)
			product = 0
		default:
			spare -= product
		}
		starts[row+1] = starts[row] + uint32(product)
	}
	return starts
}

// spread returns an input's value in each combination. In a row, a MultiString moves to its next
// value every strides[row] combinations, and multiplies that for the input to its left.
func (f *frame) spread(in *operand, starts, strides []uint32) operand {
	total := int(starts[f.rows])
	out := operand{Vector: f.work.vector(), mask: -1, owned: true}
	if in.Type == schema.MultiString {
		spreadValues(in, starts, strides, out.Vector)
	} else {
		sources := f.work.rows.take(total)
		for row := range f.rows {
			vector.Fill(sources[starts[row]:starts[row+1]], uint32(row&in.mask))
		}
		f.take(in.Vector, sources, out.Vector)
		f.work.rows.put(sources)
	}
	if in.faults != nil {
		out.faults = make([]error, total)
		for row, err := range in.faults {
			vector.Fill(out.faults[starts[row]:starts[row+1]], err)
			if err != nil {
				vector.Fill(out.EnsureNulls()[starts[row]:starts[row+1]], true)
			}
		}
	}
	return out
}

func spreadValues(in *operand, starts, strides []uint32, out *vector.Vector) {
	out.Reset(schema.String, int(starts[len(strides)]))
	out.Dict = in.Elements.Dict
	for row, stride := range strides {
		first, count := valuesIn(in, row)
		if count == 0 {
			vector.Fill(out.EnsureNulls()[starts[row]:starts[row+1]], true)
			continue
		}
		value, repeats := first, uint32(0)
		for at := starts[row]; at < starts[row+1]; at++ {
			out.Codes[at] = in.Elements.Codes[value]
			if in.Elements.IsNull(int(value)) {
				out.EnsureNulls()[at] = true
			}
			if repeats++; repeats == stride {
				if value, repeats = value+1, 0; value == first+count {
					value = first
				}
			}
		}
		strides[row] *= count
	}
}

// gatherTruth gives each row the OR of its combinations.
func (f *frame) gatherTruth(results *operand, starts []uint32) {
	for row := range f.rows {
		truth, unknown := int64(0), false
		for at := int(starts[row]); at < int(starts[row+1]); at++ {
			if results.null(at) {
				unknown = true
			} else {
				truth |= results.Longs[at&results.mask]
			}
		}
		if f.out.Longs[row] = truth; truth == 0 && unknown {
			f.fail(row, results.firstFault(starts[row], starts[row+1]))
		}
	}
}

// firstFault returns the first error in some rows, or errNull if there is none.
func (o *operand) firstFault(from, to uint32) error {
	if o.faults != nil {
		if at := slices.IndexFunc(o.faults[from:to], isError); at >= 0 {
			return o.faults[from:to][at]
		}
	}
	return errNull
}

// gatherValues gives each row the list of its results, as text. A lone null makes the row null.
func (f *frame) gatherValues(results *operand, starts []uint32) {
	kept := f.work.rows.take(int(starts[f.rows]))[:0]
	f.out.Offsets[0] = 0
	for row := range f.rows {
		from, to := starts[row], starts[row+1]
		failed := results.faults != nil && slices.ContainsFunc(results.faults[from:to], isError)
		if failed || to == from || to == from+1 && results.null(int(from)) {
			f.fail(row, results.firstFault(from, to))
		} else {
			for at := from; at < to; at++ {
				kept = append(kept, at&uint32(results.mask))
			}
		}
		f.out.Offsets[row+1] = uint32(len(kept))
	}
	texts := operand{Vector: f.work.vector(), owned: true}
	vector.Cast(results.Vector, schema.String, texts.Vector)
	texts.Take(kept, f.out.Elements)
	f.work.release(texts)
	f.work.rows.put(kept)
}
