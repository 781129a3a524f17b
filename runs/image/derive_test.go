package image

import (
	"io"
	"strings"
	"testing"

	"sbx/devmapper"
	"sbx/internal/config"
)

func TestNoImageIsUnpackedIntoAPoolThatWouldLosePartOfIt(t *testing.T) {
	layer := func(w io.Writer) error {
		_, err := w.Write(make([]byte, config.MiB))
		return err
	}
	for pool, fits := range map[devmapper.Usage]bool{
		{Total: 2 * config.MiB}:              true,
		{Total: 2 * config.MiB, Used: 1}:     false,
		{Total: 2 * config.MiB, Unbacked: 1}: false,
	} {
		err := withinRoom(layer, func() (devmapper.Usage, error) { return pool, nil })(io.Discard)
		if (err == nil) != fits || err != nil && !strings.Contains(err.Error(), "needs 2MiB of the pool") {
			t.Errorf("%+v: %v", pool, err)
		}
	}
}
