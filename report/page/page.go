// Package page renders a verification as one HTML page, with no script and nothing to fetch.
package page

import (
	"crypto/sha256"
	_ "embed" // for the template and the style sheet
	"encoding/base64"
	"html/template"
	"strings"

	"sbx/internal/result"
	"sbx/report"
	"sbx/report/signed"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed picture.html
	pictureSource string
	//go:embed page.css
	styleSheet string
)

// symbols tell the statuses apart on a page printed without colour.
var symbols = map[result.Status]string{result.Pass: "✓", result.Warn: "!", result.Waived: "~", result.Untested: "?", result.Fail: "✕"}

type content struct {
	report.Review
	Picture      picture
	Style        template.CSS
	StyleDigest  string
	OpenSSHCheck string
}

// Render gives the page with an empty signature. reportJSON is the report that the review was read from.
func Render(review report.Review, reportJSON []byte) ([]byte, error) {
	// Parsed here, since the same binary starts in every guest and has no use for it there.
	layout, err := template.New("page").Funcs(template.FuncMap{
		"moment": report.FormatTime, "agentStatus": report.AgentStatus, "agentOutcome": review.AgentOutcome,
		"symbol": func(status result.Status) string { return symbols[status] },
	}).Parse(pageSource + pictureSource)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(styleSheet))
	var html strings.Builder
	err = layout.Execute(&html, content{review, draw(review.Results), template.CSS(styleSheet), base64.StdEncoding.EncodeToString(digest[:]), signed.OpenSSHCheck})
	// The template escapes markup. Controls are replaced in the whole page, so that no field can be missed.
	return signed.Page(reportJSON, []byte(report.Printable(html.String()))), err
}
