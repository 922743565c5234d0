package metadata

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
)

func loadDefinition(db session, datasource string) (timeline.Definition, error) {
	var text []byte
	if err := db.row(`SELECT COALESCE(definition, '{}') FROM datasources WHERE name = ?`, datasource).Scan(&text); err != nil {
		return timeline.Definition{}, classify(err)
	}
	return decodeDefinition(datasource, text)
}

func decodeDefinition(datasource string, text []byte) (definition timeline.Definition, err error) {
	if err := json.Unmarshal(text, &definition); err != nil {
		return definition, corrupt("the definition of "+schema.Quote(datasource), err)
	}
	return definition, nil
}

// redefine changes the datasource's definition as part of the commit.
func (c commit) redefine(datasource string, change func(*timeline.Definition) error) error {
	definition, err := loadDefinition(c.tx, datasource)
	if err != nil {
		return err
	}
	if err := change(&definition); err != nil {
		return err
	}
	text, err := json.Marshal(definition)
	if err != nil {
		return err
	}
	_, err = c.tx.exec(`UPDATE datasources SET definition = ? WHERE id = ?`, string(text), c.datasource)
	return err
}

// noteLoadedText adds the text columns of a task's segments to the definition's LoadedText.
func (c commit) noteLoadedText(datasource string, uploads []Upload) error {
	names := map[string]bool{}
	for i := range uploads {
		for _, column := range uploads[i].Schema.Columns {
			if column.Type.IsText() {
				names[column.Name] = true
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return c.redefine(datasource, func(definition *timeline.Definition) error {
		for _, name := range definition.LoadedText {
			names[name] = true
		}
		definition.LoadedText = slices.Sorted(maps.Keys(names))
		return nil
	})
}
