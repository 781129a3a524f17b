package kata

import (
	"io"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

type progressReader struct {
	io.ReadCloser
	display *mpb.Progress
	bar     *mpb.Bar
}

// withProgressBar draws only on a terminal, so that logs stay readable.
func withProgressBar(source io.ReadCloser, size int64, out io.Writer) io.ReadCloser {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return source
	}
	display := mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
	bar := display.AddBar(size,
		mpb.PrependDecorators(decor.Name("         ")),
		mpb.AppendDecorators(decor.CountersKibiByte("% .0f of % .0f, "), decor.AverageSpeed(decor.SizeB1024(0), "% .1f")))
	return progressReader{source, display, bar}
}

func (r progressReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.bar.IncrBy(n)
	return n, err
}

func (r progressReader) Close() error {
	r.bar.Abort(false)
	r.display.Wait()
	return r.ReadCloser.Close()
}
