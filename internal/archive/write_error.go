package archive

import "io"

// writeError is the host's failure to write, as opposed to a fault in the stream.
type writeError struct{ error }

func (f writeError) Unwrap() error { return f.error }

// hostWriter wraps each error in a writeError, so that a failed copy shows which side failed.
type hostWriter struct{ file io.Writer }

func (w hostWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		return n, writeError{err}
	}
	return n, nil
}
