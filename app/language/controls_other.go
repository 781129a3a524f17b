//go:build !linux

package language

// waivable accepts any id here: the controls are built for Linux alone.
func waivable() []string { return nil }
