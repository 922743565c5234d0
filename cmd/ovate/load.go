package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/ovate/ovate/internal/load"
	"github.com/ovate/ovate/internal/printer"
)

type loadCommand struct {
	Files      []string `arg:"" name:"file" help:"JSON, CSV, TSV, Parquet, ORC or Avro, which may be compressed, or a folder of them. - is standard input."`
	Datasource string   `names:"datasource" placeholder:"NAME" help:"The datasource to add the rows to, which is created if need be."`
	Replace    bool     `help:"Replace all the datasource's rows, in one step."`
	DryRun     bool     `help:"Check the files and print what was inferred. No server is contacted."`
	serverFlags

	TimeColumn string   `group:"Overriding what is inferred" placeholder:"NAME" help:"The column that has each row's time."`
	TimeFormat string   `group:"Overriding what is inferred" placeholder:"FORMAT" help:"iso, posix, millis, micro, nano, or a Joda pattern such as \"dd/MM/yyyy HH:mm\"."`
	Delimiter  string   `group:"Overriding what is inferred" placeholder:"TEXT" help:"What separates the fields, such as \";\" or tab."`
	Quoting    *string  `group:"Overriding what is inferred" enum:"on,off" placeholder:"on|off" help:"Whether quotes enclose fields, or are part of their text."`
	SkipLines  *uint16  `group:"Overriding what is inferred" placeholder:"N" help:"The number of lines above the header."`
	Decimal    *string  `group:"Overriding what is inferred" enum:"point,comma" placeholder:"point|comma" help:"The decimal mark. The other mark may then separate thousands."`
	Text       []string `group:"Overriding what is inferred" sep:"none" placeholder:"NAME" help:"A column to store as text, whatever it holds. Repeatable."`
	Exclude    []string `group:"Overriding what is inferred" sep:"none" placeholder:"NAME" help:"A column to leave out. Repeatable."`
}

func (*loadCommand) Examples() string {
	return `
		ovate load plays.csv more-plays.json.gz --datasource plays
		ovate load exports/ --dry-run
		ovate load sales.csv --datasource sales --replace --time-column day --time-format dd/MM/yyyy`
}

// Validate is kong's hook for checks that tags cannot express.
func (c *loadCommand) Validate() error {
	if c.Datasource == "" && !c.DryRun {
		return errors.New("name the datasource to load into with --datasource")
	}
	return nil
}

func (c *loadCommand) Run(ctx context.Context, std streams) error {
	server, err := c.client()
	if err != nil {
		return err
	}
	options := load.Options{
		Paths: c.Files, Stdin: std.in, Datasource: c.Datasource, Replace: c.Replace,
		TimeColumn: c.TimeColumn, TimeFormat: c.TimeFormat, Text: c.Text, Exclude: c.Exclude,
		Delimiter: cmp.Or(map[string]string{"tab": "\t", `\t`: "\t"}[c.Delimiter], c.Delimiter),
	}
	if c.SkipLines != nil {
		options.SkipLines = new(int(*c.SkipLines))
	}
	if c.Quoting != nil {
		options.Quoting = new(*c.Quoting == "on")
	}
	if c.Decimal != nil {
		options.DecimalMark = map[string]string{"point": ".", "comma": ","}[*c.Decimal]
	}
	if c.DryRun {
		err = load.Check(ctx, options, std.out, std.err)
	} else {
		err = load.Run(ctx, server, options, std.err)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; nothing has been loaded")
	case err != nil:
		return errors.New(printer.Visible(err.Error())) // it may quote a file
	}
	return nil
}
