package console

import (
	"maps"
	"slices"
)

// The routes, so that the tests of access cover any that is added.
var (
	ViewingRoutes = slices.Sorted(maps.Keys(viewing))
	ActingRoutes  = slices.Sorted(maps.Keys(acting))
)
