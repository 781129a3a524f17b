package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
)

// Format is a kind of JSON record that sbx stores and every later release has to open.
type Format[T any] struct {
	Name    string
	Version int
}

type envelope[T any] struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Data    T      `json:"data"`
}

// Read reads the record at path. If there is no such file, it returns the zero value and found is false.
// A damaged record, or one of a newer version, is an error.
func (f Format[T]) Read(v *View, path string) (value T, found bool, err error) {
	file, err := Files.Get(v, path)
	if err != nil || !file.Exists {
		return value, false, err
	}
	value, err = f.Decode(path, file.Data)
	return value, err == nil, err
}

// Decode parses a record's bytes. The path serves only to name the record in errors.
func (f Format[T]) Decode(path string, data []byte) (value T, err error) {
	var stored envelope[json.RawMessage]
	if err := json.Unmarshal(data, &stored); err != nil || stored.Format != f.Name || stored.Version < 1 {
		return value, fmt.Errorf("%s is damaged, or is not an sbx %s", path, f.Name)
	}
	if stored.Version > f.Version {
		return value, fmt.Errorf("%s is version %d of the %s format, and this sbx reads up to %d: use the newer sbx that wrote it",
			path, stored.Version, f.Name, f.Version)
	}
	if err := json.Unmarshal(stored.Data, &value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// Encode gives the bytes that Write stores.
func (f Format[T]) Encode(value T) ([]byte, error) {
	data, err := json.MarshalIndent(envelope[T]{f.Name, f.Version, value}, "", "  ")
	return append(data, '\n'), err
}

// Write stores the record durably, for its owner alone.
func (f Format[T]) Write(path string, value T) error {
	data, err := f.Encode(value)
	if err != nil {
		return err
	}
	if len(data) > MaxFileSize {
		return fmt.Errorf("the %s would be larger than %d MiB, the most that sbx reads", f.Name, MaxFileSize>>20)
	}
	return WriteFile(path, bytes.NewReader(data), 0o600)
}

// ReadNow is Read without a view, for a record that may change at any moment.
func (f Format[T]) ReadNow(path string) (value T, found bool, err error) {
	v := NewView(context.Background())
	defer v.Close()
	return f.Read(v, path)
}
