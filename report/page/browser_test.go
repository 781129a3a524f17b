package page

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// measurer frames the pages, since they may hold no script of their own.
const measurer = `<iframe src=/plain width=1000></iframe><iframe src=/hostile width=1000></iframe><iframe src=/hostile width=360></iframe>
<iframe src=/tampered></iframe><output></output><script>
onload = () => document.querySelector("output").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
	const page = frame.contentDocument, all = [...page.querySelectorAll("*")]
	return {
		Elements: all.length,
		Fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
		Styled: frame.contentWindow.getComputedStyle(page.querySelector(".verdict")).display == "flex",
		Overflowing: all.filter(e => e instanceof frame.contentWindow.HTMLElement && e.clientWidth && e.scrollWidth > e.clientWidth + 1).map(e => e.tagName),
	}
}))
</script>`

func chromium(t *testing.T, args ...string) []byte {
	t.Helper()
	flags := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir()}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it refuses to start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, os.Getenv("SBX_TEST_CHROMIUM"), append(flags, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return out
}

func TestInChromium(t *testing.T) {
	if os.Getenv("SBX_TEST_CHROMIUM") == "" {
		t.Skip("make browser runs this")
	}
	pages := map[string]string{"/": measurer, "/favicon.ico": "", "/plain": rendered(t, filled(""))}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, known := pages[r.URL.Path]
		if !known {
			t.Errorf("a page asked for %s", r.URL)
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	}))
	payload := hostile("http://" + server.Listener.Addr().String())
	pages["/hostile"] = rendered(t, filled(payload))
	// Markup that did get in has only the page's policy to stop it.
	pages["/tampered"] = strings.Replace(pages["/plain"], "</main>", payload+"</main>", 1)
	server.Start()
	defer server.Close()

	var frames []struct {
		Elements, Fetched int
		Styled            bool
		Overflowing       []string
	}
	output := regexp.MustCompile(`<output>(.+)</output>`).FindSubmatch(chromium(t, "--dump-dom", server.URL))
	if output == nil || json.Unmarshal(output[1], &frames) != nil || len(frames) != 4 {
		t.Fatalf("nothing was measured: %q", output)
	}
	for i, frame := range frames[:3] {
		if frame.Elements != frames[0].Elements || frame.Fetched > 0 || !frame.Styled || len(frame.Overflowing) > 0 {
			t.Errorf("frame %d: %+v; the plain page has %d elements", i, frame, frames[0].Elements)
		}
	}
	if frames[3].Elements <= frames[0].Elements {
		t.Error("the hostile text makes no element even when it is not escaped")
	}

	pdf := filepath.Join(t.TempDir(), "report.pdf")
	chromium(t, "--print-to-pdf="+pdf, server.URL+"/hostile")
	if printed, err := os.ReadFile(pdf); err != nil || len(regexp.MustCompile(`/Type /Page\b`).FindAll(printed, -1)) < 2 {
		t.Errorf("the report did not print on several pages: %v", err)
	}
}
