package main

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/twmb/avro"
	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Confluent's prefix is a magic byte and a schema id; for Protobuf, a message index follows.
const idPrefix, protobufPrefix = 5, 6

// The schema is given, so no time goes on a registry or on telling formats apart.
func newDecoder(format, schemaFile string) func([]byte) any {
	switch format {
	case "json":
		return func(data []byte) (document any) {
			must(0, json.Unmarshal(data, &document))
			return document
		}
	case "json_schema":
		return func(data []byte) (document any) {
			must(0, json.Unmarshal(data[idPrefix:], &document))
			return document
		}
	case "msgpack":
		source := bytes.NewReader(nil)
		decoder := msgpack.NewDecoder(source)
		return func(data []byte) any {
			source.Reset(data)
			return must(decoder.DecodeInterfaceLoose())
		}
	case "binary":
		return func(data []byte) any { return data }
	case "avro":
		schema := must(avro.Parse(string(must(os.ReadFile(schemaFile)))))
		return func(data []byte) (document any) {
			must(schema.Decode(data[idPrefix:], &document))
			return document
		}
	case "protobuf":
		var files descriptorpb.FileDescriptorSet
		must(0, proto.Unmarshal(must(os.ReadFile(schemaFile)), &files))
		descriptor := must(protodesc.NewFile(files.File[0], nil)).Messages().Get(0)
		return func(data []byte) any {
			message := dynamicpb.NewMessage(descriptor)
			must(0, proto.Unmarshal(data[protobufPrefix:], message))
			return messageValue(message)
		}
	}
	return func(data []byte) any { return string(data) }
}

// Builds Go values directly, which is faster than the usual detour through JSON text.
func messageValue(message protoreflect.Message) map[string]any {
	fields := message.Descriptor().Fields()
	document := make(map[string]any, fields.Len())
	for i := range fields.Len() {
		if field := fields.Get(i); !field.HasPresence() || message.Has(field) {
			document[string(field.Name())] = fieldValue(field, message.Get(field))
		}
	}
	return document
}

func fieldValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch {
	case field.IsList():
		list := value.List()
		items := make([]any, list.Len())
		for i := range items {
			items[i] = singleValue(field, list.Get(i))
		}
		return items
	case field.IsMap():
		entries := make(map[string]any, value.Map().Len())
		value.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
			entries[key.String()] = singleValue(field.MapValue(), entry)
			return true
		})
		return entries
	}
	return singleValue(field, value)
}

func singleValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return messageValue(value.Message())
	case protoreflect.EnumKind:
		return string(field.Enum().Values().ByNumber(value.Enum()).Name())
	}
	return value.Interface()
}
