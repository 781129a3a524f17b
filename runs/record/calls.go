package record

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"time"

	"sbx/internal/config"
	"sbx/proxies"
	"sbx/proxies/store"
)

// readProxyLog reads the last size bytes of a log. The live one comes first: it moves to the record, and never back.
func readProxyLog(log Tail, size int64) ([]proxies.LogLine, error) {
	lines, err := store.ReadLogEnd(log.Before, size)
	if errors.Is(err, fs.ErrNotExist) {
		return store.ReadLogEnd(log.Path, size)
	}
	return lines, err
}

const wholeLog = math.MaxInt64

// modelCalls lists the calls for work that the credential proxy let through, in the order in which they ended.
// A run that never started has no log, and so none.
func (r Run) modelCalls(size int64) []proxies.LogLine {
	lines, _ := readProxyLog(r.credentialLog(), size) // what is drawn from them is a hint; the log is the evidence
	return slices.DeleteFunc(lines, func(l proxies.LogLine) bool { return l.Decision != proxies.Allowed || l.CountsTokens || l.Model == "" })
}

// WithCalls adds to a result what the credential proxy saw.
func (r Run) WithCalls(result Result) Result {
	result.Models = r.modelsAtWork()
	if result.Reason != TimedOut {
		return result
	}
	if wait := r.Waiting(); wait != nil {
		result.Detail += ", waiting for " + wait.String()
	}
	return result
}

// modelsAtWork names each model of a call that was answered. The proxy does not read an answer, so a fallback counts once it is named.
func (r Run) modelsAtWork() []string {
	var models []string
	for _, call := range r.modelCalls(wholeLog) {
		if call.Status == http.StatusOK {
			models = append(models, call.Model)
			models = append(models, call.OtherModels...)
		}
	}
	return config.CanonicalModels(models)
}

// Wait is a spell in which the provider has served none of a run's calls.
type Wait struct {
	Status int       `json:"status"` // of the latest call
	Since  time.Time `json:"since"`
}

// String says what is waited for.
func (w Wait) String() string {
	cause := "the provider, which is failing"
	switch w.Status {
	case http.StatusTooManyRequests:
		cause = "the provider's rate limit"
	case http.StatusServiceUnavailable, store.StatusOverloaded:
		cause = "an overloaded provider"
	case http.StatusBadGateway:
		cause = "a way to the provider"
	}
	return fmt.Sprintf("%s (%d since %s)", cause, w.Status, w.Since.Local().Format(time.TimeOnly))
}

// waitWindow is how much of the log a listing reads: some 400 calls, which is a night of retries.
const waitWindow = 128 << 10

// Waiting gives the spell that the run's last calls have met, or nil.
func (r Run) Waiting() (wait *Wait) {
	for _, call := range r.modelCalls(waitWindow) {
		switch {
		case call.Status != http.StatusTooManyRequests && call.Status < http.StatusInternalServerError:
			wait = nil
		case wait == nil:
			wait = &Wait{call.Status, call.Time}
		default:
			wait.Status = call.Status
		}
	}
	return wait
}
