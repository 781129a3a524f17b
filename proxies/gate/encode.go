package gate

import (
	"encoding/json"
	"strconv"
	"strings"

	"sbx/proxies/store"
)

func encodeLine(line store.LogLine) ([]byte, error) {
	line.Time = line.Time.UTC()
	line.Method = printable(line.Method, 32)
	line.Target = printable(line.Target, 512)
	line.Path = printable(line.Path, 256)
	line.Reason = printable(line.Reason, 512)
	line.UnknownFields = allPrintable(line.UnknownFields, 40)
	line.Model = printable(line.Model, maxModel)
	line.OtherModels = allPrintable(line.OtherModels, maxModel)
	text, err := json.Marshal(line)
	return append(text, '\n'), err
}

// maxModel has room for an ARN.
const maxModel = 160

func allPrintable(texts []string, limit int) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = printable(text, limit)
	}
	return safe
}

// printable makes a guest's text short, and safe on a terminal.
func printable(text string, limit int) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		quoted := strconv.QuoteToASCII(text[:min(len(text), limit+1)])
		text = quoted[1 : len(quoted)-1]
	}
	if len(text) > limit {
		return text[:limit] + "..."
	}
	return text
}
