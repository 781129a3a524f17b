//go:build linux

package vm

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
)

// Put writes a file on the host, making its folders. It replaces the file
// atomically, so it can update a program that is running.
func (s *Shell) Put(ctx context.Context, destination string, content io.Reader, mode fs.FileMode) error {
	// The host fetches it over plain HTTP: SSH's ciphers are slow under emulation.
	listener, err := listen(GatewayAddress + ":0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.Copy(w, content); err != nil {
			panic(http.ErrAbortHandler) // so that the host cannot take a part for the whole
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	_, err = s.output(ctx, fmt.Sprintf(
		"mkdir -p %[1]s && curl -fsS -o %[2]s.part http://%[3]s/ && chmod %[4]o %[2]s.part && mv -T %[2]s.part %[2]s",
		Quote(path.Dir(destination)), Quote(destination), listener.Addr(), mode.Perm()))
	return err
}

// PutFile copies a file of the outer machine to the host, with its mode.
func (s *Shell) PutFile(ctx context.Context, destination, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder, not a file", source)
	}
	return s.Put(ctx, destination, file, info.Mode())
}

// Quote makes text one word of a shell command.
func Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
