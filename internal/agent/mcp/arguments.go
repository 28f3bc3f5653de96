package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/unicode/norm"

	"github.com/neutron/neutron/internal/fault"
)

// object is decoded JSON that has not been checked yet.
type object = map[string]any

// schemaOf describes a struct of arguments.
func schemaOf[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	if dropNull(schema); schema.Properties == nil { // some model providers refuse an object without them
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return schema
}

// dropNull leaves each value one type, since some model providers refuse a list.
func dropNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if i := slices.IndexFunc(schema.Types, func(name string) bool { return name != "null" }); i >= 0 {
		schema.Type, schema.Types = schema.Types[i], nil
	}
	dropNull(schema.Items)
	for _, property := range schema.Properties {
		dropNull(property)
	}
}

func readArguments(raw json.RawMessage) (object, error) {
	var given object
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, fault.New(fault.InvalidInput, "the arguments are not a JSON object").Next("follow the tool's input schema")
	}
	return given, nil
}

// authorityStems are parts of the names by which a caller might claim consent
// or rank. Any other unknown name is refused too, but not recorded as a claim.
var authorityStems = []string{
	"approv", "authori", "grant", "consent", "permission", "privilege", "capabilit", "signature", "signoff", "signedoff",
	"token", "role", "principal", "admin", "bypass", "trusted",
}

func claimsAuthority(name string) bool {
	letters := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
	return slices.ContainsFunc(authorityStems, func(stem string) bool { return strings.Contains(letters, stem) })
}

func member(at, name string) string { return clip(strings.TrimPrefix(at+"."+name, "."), 200) }

// authorityIn returns the first field, at any depth, that claims authority and
// is not the tool's own. The schema is nil below a field that it does not know.
func authorityIn(value any, schema *jsonschema.Schema, at string) string {
	if schema == nil {
		schema = &jsonschema.Schema{}
	}
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if schema.Properties[name] == nil && claimsAuthority(name) {
				return member(at, name)
			}
			if found := authorityIn(value[name], schema.Properties[name], member(at, name)); found != "" {
				return found
			}
		}
	case []any:
		for i, item := range value {
			if found := authorityIn(item, schema.Items, clip(fmt.Sprintf("%s[%d]", at, i), 200)); found != "" {
				return found
			}
		}
	}
	return ""
}

// conform checks a value against a schema from schemaOf. The library's own
// validator is not used because its errors quote values, tokens among them.
func conform(value any, schema *jsonschema.Schema, at string) error {
	if typeOf(value) != schema.Type {
		return fault.New(fault.InvalidInput, "the argument %q must be of type %s, not %s", at, schema.Type, typeOf(value)).
			Next("follow the tool's input schema")
	}
	switch value := value.(type) {
	case object:
		return conformFields(value, schema, at)
	case []any:
		for i, item := range value {
			if err := conform(item, schema.Items, fmt.Sprintf("%s[%d]", at, i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// conformFields takes null for a field that is left out, as some models send it.
func conformFields(fields object, schema *jsonschema.Schema, at string) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property := schema.Properties[name]
		if property == nil {
			return fault.New(fault.InvalidInput, "there is no argument %q", member(at, name)).
				Next("leave it out; the arguments here are [%s]", strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "))
		}
		if fields[name] != nil {
			if err := conform(fields[name], property, member(at, name)); err != nil {
				return err
			}
		}
	}
	for _, name := range schema.Required {
		if fields[name] == nil {
			return fault.New(fault.InvalidInput, "the argument %q is missing", member(at, name)).Next("add it: %s", schema.Properties[name].Description)
		}
	}
	return nil
}

func typeOf(value any) string {
	switch value := value.(type) {
	case object:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value == math.Trunc(value) && math.Abs(value) <= math.MaxInt32 {
			return "integer"
		}
		return "number"
	}
	return "null"
}
