package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// Env is what an expression takes from its query. Binding resolves it into constants, so that a
// bound expression means the same at any time and on any node.
type Env struct {
	Now     int64
	Zone    *time.Location // nil is UTC
	Lookups Lookups

	noClock error // if set, what a function of the current time fails with
}

// Repeatable returns the Env of something whose expressions must give the same whenever they run.
func Repeatable(what string) Env {
	return Env{
		noClock: fault.New(fault.Invalid, "%s cannot depend on the current time", what),
		Lookups: func(string) (*Mapping, error) {
			return nil, fault.New(fault.Invalid, "%s cannot use a lookup, whose entries may change", what)
		},
	}
}

func (env Env) zone() *time.Location {
	if env.Zone == nil {
		return time.UTC
	}
	return env.Zone
}

// NewConst returns a constant.
func NewConst(v vector.Value) *Const { return &Const{Value: v} }

func nullConst(t schema.Type) *Const { return NewConst(vector.NullValue(t)) }
func longConst(n int64) *Const       { return NewConst(vector.LongValue(n)) }
func stringConst(text string) *Const { return NewConst(vector.StringValue(text)) }
func booleanConst(truth bool) *Const { return NewConst(vector.BooleanValue(truth)) }

func isConst(e Expr) bool {
	_, ok := e.(*Const)
	return ok
}

func isNullConst(e Expr) bool {
	c, ok := e.(*Const)
	return ok && c.Value.Null
}

// asCall returns e if it is a call of one of the named functions.
func asCall(e Expr, names ...string) (*Call, bool) {
	call, ok := e.(*Call)
	return call, ok && slices.Contains(names, call.Func.Name)
}

// NewCall is Env.Call in UTC.
func NewCall(name string, args ...Expr) (Expr, error) { return Env{}.Call(name, args...) }

// Call binds the function that has this Name.
func (env Env) Call(name string, args ...Expr) (Expr, error) {
	f, ok := lookup(byName, name)
	if !ok {
		return nil, fault.New(fault.Invalid, "there is no function %q", name)
	}
	return f.Bind(env, args...)
}

// Bind checks and converts the arguments, and returns the simplest expression that computes the
// call. That may be a constant, an argument, or a call of another function.
//
// Give AND and OR all of a chain's operands at once: each call copies those of its arguments.
func (f *Function) Bind(env Env, args ...Expr) (Expr, error) {
	b := binding{env: env}
	return b.finish(b.apply(f, args))
}

// binding is a call that is being bound. It keeps the first error, and its methods go on with a
// null in place of what failed, so that a rewrite reads as one expression.
type binding struct {
	function *Function
	env      Env
	args     []Expr // converted as the signature says; the binding's own to change
	err      error
}

func (b *binding) finish(e Expr) (Expr, error) {
	if b.err != nil {
		return nil, b.err
	}
	if call, ok := e.(*Call); ok && call.depth > MaxDepth {
		return nil, fault.New(fault.Limit, "an expression is nested more than %d deep", MaxDepth)
	}
	return e, nil
}

// call binds another function, as a part of this one.
func (b *binding) call(name string, args ...Expr) Expr {
	return b.apply(byName[strings.ToLower(name)], args)
}

func (b *binding) apply(f *Function, args []Expr) Expr {
	inner := binding{function: f, env: b.env, args: slices.Clone(args), err: b.err}
	e := inner.bind()
	if b.err = inner.err; b.err != nil {
		return nullConst(schema.Null)
	}
	return e
}

func (b *binding) bind() Expr {
	f := b.function
	if !f.takes(len(b.args)) {
		return b.reject("takes (%s), but was given %d arguments", f.Signature, len(b.args))
	}
	for i, arg := range b.args {
		if f.Name != StoredTime {
			b.args[i] = Untimed(arg)
		}
	}
	if slices.ContainsFunc(b.args, IsMultiValued) {
		if b.takeListsWhole(); slices.ContainsFunc(b.args, IsMultiValued) {
			if chosen := b.chooseByRow(); chosen != nil {
				return chosen
			}
			return b.mapOverValues()
		}
	}
	for i, arg := range b.args {
		b.args[i] = b.convert(arg, f.param(i))
	}
	switch {
	case b.err != nil:
		return nil
	case b.settingsVary():
		return b.bindVarying()
	case f.bind != nil:
		return f.bind(b)
	}
	return b.compute(f.result, f.kernel, b.args...)
}

func (b *binding) convert(arg Expr, p param) Expr {
	t := arg.Type()
	switch _, isLambda := arg.(*Lambda); {
	case isLambda && p.kind != lambdaParam:
		return b.reject("%s cannot be a lambda", p.name)
	case !isLambda && p.kind == lambdaParam:
		return b.reject("the first argument must be a lambda, such as (x) -> x + 1")
	case t.IsArray() && p.kind != anyParam && p.kind != arrayParam && p.kind != jsonParam:
		return b.reject("%s must be a single value, not an array", p.name)
	}
	switch p.kind {
	case scalarParam:
		if t == schema.JSON || t.IsSketch() {
			return b.cast(arg, schema.String)
		}
	case arrayParam:
		return AsArray(arg)
	case jsonParam:
		return b.cast(arg, schema.JSON)
	case booleanParam:
		return b.cast(arg, schema.Boolean)
	case longParam:
		return b.cast(arg, schema.Long)
	case doubleParam:
		return b.cast(arg, schema.Double)
	case numberParam:
		if t.IsInteger() {
			return b.cast(arg, schema.Long)
		}
		return b.cast(arg, schema.Double)
	case stringParam:
		return b.cast(arg, schema.String)
	case timeParam:
		if t.IsInteger() {
			return arg
		}
		return b.cast(arg, schema.Timestamp)
	case literalParam:
		if !isConst(arg) {
			return b.reject("%s must be a constant", p.name)
		}
	case hllParam, thetaParam, quantilesParam, hyperUniqueParam:
		return b.asSketch(arg, sketchParams[p.kind])
	case anyParam, lambdaParam, settingParam:
	}
	return arg
}

// reject records that the call cannot be meant.
func (b *binding) reject(format string, args ...any) Expr {
	return b.fail(fault.New(fault.Invalid, format, args...))
}

// fail records an error, if there is one.
func (b *binding) fail(err error) Expr {
	if b.err == nil && err != nil {
		b.err = fmt.Errorf("%s: %w", b.function.label(), err)
	}
	return nullConst(schema.Null)
}

// optional returns an argument, or what stands for it when it is left out.
func (b *binding) optional(arg int, fallback Expr) Expr {
	if arg < len(b.args) {
		return b.args[arg]
	}
	return fallback
}

// literal returns a LITERAL argument as a type. It is null if it was left out.
func (b *binding) literal(arg int, as schema.Type) vector.Value {
	given := b.optional(arg, nullConst(as))
	converted, ok := b.cast(given, as).(*Const)
	if !ok || converted.Value.Null && !isNullConst(given) {
		b.reject("%s must be a %s, not %s", b.function.param(arg).name, as, Format(given, nil))
		return vector.NullValue(as)
	}
	return converted.Value
}

// compute returns a call of the function being bound, whose kernel reads all of args.
func (b *binding) compute(result schema.Type, k kernel, args ...Expr) Expr {
	return fold(&Call{Func: b.function, Args: args, Result: result, kernel: k, operands: len(args)})
}

// computeWith is compute for a kernel that reads only x, and was built from the settings.
func (b *binding) computeWith(result schema.Type, k kernel, x Expr, settings ...Expr) Expr {
	args := append([]Expr{x}, settings...)
	return fold(&Call{Func: b.function, Args: args, Result: result, kernel: k, operands: 1})
}

// fold seals a new call, and returns its value instead if that is the same in every row.
// A call that fails is kept, because no row may turn out to need it.
func fold(call *Call) Expr {
	operands := call.Args[:call.operands]
	if call.kernel.mode == strict && slices.ContainsFunc(operands, isNullConst) {
		return nullConst(call.Result)
	}
	call.seal()
	if !allConst(operands) {
		return call
	}
	work := &workspace{Restraints: unrestrained, searchSteps: maxFoldedSearchSteps}
	work.allowText(maxFoldedTextBytes)
	if result := compile(call, work, false).run(1, nil); result.faults == nil {
		return NewConst(result.Value(0))
	}
	return call
}

func allConst(args []Expr) bool {
	return !slices.ContainsFunc(args, func(e Expr) bool { return !isConst(e) })
}
