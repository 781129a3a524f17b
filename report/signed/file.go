package signed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
)

// MaxSize bounds a report, which may come from anyone.
const MaxSize = 16 << 20

const getAgain = "get the file again, as sbx report --format json or html writes it on the host"

// A page carries its JSON report in a comment, so that it can be checked and compared from one file.
const pageStart = "<!DOCTYPE html>\n<!-- \"signature\": \"\" -->\n<!-- \"report\": \"%s\" -->\n"

var carriedReport = regexp.MustCompile(`\A<!DOCTYPE html>\n.*\n<!-- "report": "([A-Za-z0-9+/=]*)" -->\n`)

// File is a report as it travels: JSON, or an HTML page.
type File struct {
	Name string
	Data []byte
}

// Read takes in a report from a file or a pipe.
func Read(path string) (File, error) {
	data, err := readAtMost(path, MaxSize)
	return File{path, data}, err
}

func readAtMost(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB, the most that sbx reads of such a file: check that it is the right one", path, limit>>10)
	}
	return data, err
}

// Page puts a JSON report and an empty signature at the head of its HTML.
func Page(reportJSON, html []byte) []byte {
	return append(fmt.Appendf(nil, pageStart, base64.StdEncoding.EncodeToString(reportJSON)), html...)
}

// Open returns what the file says, and its JSON form. It authenticates nothing.
func (f File) Open() (document Document, reportJSON []byte, err error) {
	reportJSON, err = f.json()
	if err == nil {
		document, err = decode(reportJSON)
	}
	if err != nil {
		return Document{}, nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return document, reportJSON, nil
}

func (f File) json() ([]byte, error) {
	if err := f.checkEncoding(); err != nil {
		return nil, err
	}
	if carried := carriedReport.FindSubmatch(f.Data); carried != nil {
		return base64.StdEncoding.AppendDecode(nil, carried[1])
	}
	return f.Data, nil
}

// checkEncoding fails, and says how, if mail, git, an editor or a browser has changed the file's encoding or line ends. sbx
// writes none of the bytes that it looks for.
func (f File) checkEncoding() error {
	switch {
	case bytes.HasPrefix(f.Data, []byte("\xff\xfe")), bytes.HasPrefix(f.Data, []byte("\xfe\xff")):
		return errors.New("it was converted to UTF-16, as PowerShell's > does: write it with sbx report --out, and copy that file")
	case bytes.HasPrefix(f.Data, []byte("\ufeff")):
		return errors.New("a byte order mark (BOM) was put at its start, as some editors do: remove it, or copy the original without opening it")
	case bytes.Contains(f.Data, []byte("\r")):
		return errors.New("its line ends were converted to CRLF or CR, as git, mail and ssh -t can do: convert them back to LF, or copy the original as a binary file")
	}
	return nil
}
