//go:build !linux

package app

// waivable accepts any id here: the controls are built for Linux alone.
func waivable() []string { return nil }
