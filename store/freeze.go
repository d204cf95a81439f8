package store

import (
	"reflect"
	"time"
)

// freeze copies a statement's arguments so that its caller may reuse them, and takes their size out of room.
// It fails on an argument that is too large, or holds a map, a function or a private pointer.
func freeze(args []any, room *int) ([]any, bool) {
	frozen := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case nil, int64, int32, int16, bool, time.Time:
			frozen[i] = arg
		case string:
			frozen[i], *room = arg, *room-len(value)
		default:
			copied := reflect.New(reflect.TypeOf(arg)).Elem()
			if copied.Set(reflect.ValueOf(arg)); !detach(copied, room) {
				return nil, false
			}
			frozen[i] = copied.Interface()
		}
	}
	return frozen, *room >= 0
}

var timeType = reflect.TypeFor[time.Time]()

// detach replaces whatever the value points to with a copy.
func detach(v reflect.Value, room *int) bool {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		*room -= v.Len()
		return true
	case isNumber(kind), v.Type() == timeType:
		return true
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if !detach(v.Field(i), room) {
				return false
			}
		}
		return true
	case kind == reflect.Array:
		return detachElements(v, room)
	case kind != reflect.Pointer && kind != reflect.Slice:
		return false
	case v.IsNil():
		return true
	case !v.CanSet():
		return false
	}

	// Every copy costs room, so a value that points to itself runs out of it.
	element, count := v.Type().Elem(), 1
	if v.Kind() == reflect.Slice {
		count = v.Len()
	}
	if *room -= count*int(element.Size()) + 8; *room < 0 {
		return false
	}
	if v.Kind() == reflect.Slice {
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, count), v))
		return detachElements(v, room)
	}
	copied := reflect.New(element)
	copied.Elem().Set(v.Elem())
	v.Set(copied)
	return detach(copied.Elem(), room)
}

func detachElements(v reflect.Value, room *int) bool {
	if isNumber(v.Type().Elem().Kind()) {
		return true
	}
	for i := range v.Len() {
		if !detach(v.Index(i), room) {
			return false
		}
	}
	return true
}

func isNumber(kind reflect.Kind) bool { return kind >= reflect.Bool && kind <= reflect.Complex128 }
