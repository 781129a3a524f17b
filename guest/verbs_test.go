package guest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// Collect and PackRoot kill every process, so only the lab runs them.

func TestWhatIsSentCanBeReceivedUnderAnotherName(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	if err := os.CopyFS(from, fstest.MapFS{"src/lib/a.c": {Data: []byte("code")}}); err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	if err := Send.run(t.Context(), []string{filepath.Join(from, "src")}, nil, &stream); err != nil {
		t.Fatal(err)
	}
	if err := Receive.run(t.Context(), []string{filepath.Join(to, "copy"), "src"}, &stream, nil); err != nil {
		t.Fatal(err)
	}
	if got := listing(t, to); !slices.Equal(got, []string{"copy", "copy/lib", "copy/lib/a.c=code"}) {
		t.Errorf("got %q", got)
	}
}

func TestAVerbWithTheWrongArgumentsIsRefused(t *testing.T) {
	dir := t.TempDir()
	for verb, args := range map[Verb][]string{Feed: nil, Work: nil, Send: {dir, dir}, Receive: {dir}, "unknown": nil} {
		var out bytes.Buffer
		err := verb.run(t.Context(), args, strings.NewReader(""), &out)
		if err == nil || !strings.Contains(err.Error(), string(verb)) || out.Len() > 0 {
			t.Errorf("%s: wrote %q, and got %v", verb, out.String(), err)
		}
	}
}

func TestWorkStartsNothingIfItsEnvironmentIsCutShort(t *testing.T) {
	err := Work.run(t.Context(), []string{"false"}, Framed(strings.NewReader("KEY=cut")), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "read the environment") {
		t.Errorf("got %v", err)
	}
}

func TestAwaitNamesTheAddressThatItGaveUpOn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := listener.Addr().String()
	if err := Await.run(t.Context(), []string{address, address}, nil, nil); err != nil {
		t.Errorf("with a listener: %v", err)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := AwaitAll(ended, []string{address}); err == nil || !strings.HasPrefix(err.Error(), address+" did not answer") {
		t.Errorf("with no time left: %v", err)
	}
}
