package host

import (
	"fmt"
	"path/filepath"
	"reflect"
)

// Properties are a unit's settings as systemd has loaded them, with every drop-in applied.
// Each value is flattened to a list of strings: a boolean is ["true"], and a list of pairs has two strings for each pair.
type Properties map[string][]string

// UnitProperties gives the settings of a service or a socket unit.
var UnitProperties = NewKeyed(func(v *View, name string) (Properties, error) {
	s, err := systemd.Get(v)
	if err != nil {
		return nil, err
	}
	kind := "Service"
	if filepath.Ext(name) == ".socket" {
		kind = "Socket"
	}
	values, err := s.conn.GetUnitTypePropertiesContext(v.ctx, name, kind)
	if err != nil {
		return nil, fmt.Errorf("ask systemd about %s: %w", name, err)
	}
	properties := Properties{}
	for key, value := range values {
		properties[key] = flatten(reflect.ValueOf(value))
	}
	return properties, nil
})

// flatten lists the scalars in a D-Bus value, in which a struct arrives as a slice.
func flatten(value reflect.Value) []string {
	switch value.Kind() {
	case reflect.Interface:
		return flatten(value.Elem())
	case reflect.Slice:
		var words []string
		for i := range value.Len() {
			words = append(words, flatten(value.Index(i))...)
		}
		return words
	}
	return []string{fmt.Sprint(value)}
}
