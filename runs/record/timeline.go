package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"sbx/internal/result"
	"sbx/proxies"
	"sbx/proxies/store"
)

// Timeline follows a run's events and its proxies' decisions as one stream.
type Timeline struct{ sources []*timelineSource }

type timelineSource struct {
	tail    Tail
	partial []byte
	parse   func(line []byte) (result.Event, bool)
	events  []result.Event
}

// Timeline starts at the beginning of the run.
func (r Run) Timeline() *Timeline {
	timeline := &Timeline{[]*timelineSource{{tail: Tail{Path: r.Path(eventsFile)}, parse: parseEvent}}}
	for i, tail := range r.proxyLogs() {
		kind := []string{"egress", "model"}[i]
		timeline.sources = append(timeline.sources, &timelineSource{tail: tail, parse: func(line []byte) (result.Event, bool) { return parseDecision(kind, line) }})
	}
	return timeline
}

func (r Run) proxyLogs() []Tail { return []Tail{r.egressLog(), r.credentialLog()} }

func (r Run) egressLog() Tail {
	return Tail{Path: r.Path(EgressLog), Before: store.Root(r.root).Log(store.Egress, r.ID)}
}

func (r Run) credentialLog() Tail {
	return Tail{Path: r.Path(CredentialLog), Before: store.Root(r.root).Log(store.Credential, r.ID)}
}

// Decisions reads all that each proxy has logged of the run so far.
func (r Run) Decisions() (egress, credential []proxies.LogLine, err error) {
	if egress, err = readProxyLog(r.egressLog(), wholeLog); err != nil {
		return nil, nil, err
	}
	credential, err = readProxyLog(r.credentialLog(), wholeLog)
	return egress, credential, err
}

// Next gives what has happened since the last call, in order of time.
func (s *Timeline) Next() ([]result.Event, error) {
	news := make([][]result.Event, len(s.sources))
	var group errgroup.Group
	for i, source := range s.sources {
		group.Go(func() error {
			err := source.tail.CopyTo(source)
			news[i], source.events = source.events, nil
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	events := slices.Concat(news...)
	slices.SortStableFunc(events, func(a, b result.Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}

func (s *timelineSource) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		s.partial = append(s.partial, part...)
		if bytes.HasSuffix(part, []byte("\n")) {
			if event, ok := s.parse(s.partial); ok {
				s.events = append(s.events, event)
			}
			s.partial = s.partial[:0]
		}
	}
	return len(p), nil
}

// Event is the last line of a run's timeline.
func (r Result) Event() result.Event {
	return result.Event{Time: r.Ended, Kind: kindSbx, Text: "ended: " + r.String()}
}

// parseEvent passes over a line that a cap or a power cut has torn.
func parseEvent(line []byte) (event result.Event, ok bool) {
	err := json.Unmarshal(line, &event)
	return event, err == nil
}

func parseDecision(kind string, line []byte) (result.Event, bool) {
	var l proxies.LogLine
	if json.Unmarshal(line, &l) != nil {
		return result.Event{}, false
	}
	text := fmt.Sprintf("%s %s %s%s", l.Decision, l.Method, l.Target, l.Path)
	if l.Model != "" {
		text += " for " + l.Model
	}
	text += fmt.Sprintf(": %d", l.Status)
	if l.Reason != "" {
		text += ", " + l.Reason
	}
	return result.Event{Time: l.Time, Kind: kind, Text: text}, true
}

// denialCounter counts the deny lines of a proxy's log. A guest's text in a line is escaped, so it cannot forge the mark.
type denialCounter struct {
	count int
	end   []byte // of the last write, where a mark may have begun
}

var denialMark = []byte(`"decision":"` + proxies.Denied + `"`)

func (c *denialCounter) Write(p []byte) (int, error) {
	text := slices.Concat(c.end, p)
	c.count += bytes.Count(text, denialMark)
	c.end = bytes.Clone(text[max(0, len(text)-len(denialMark)+1):])
	return len(p), nil
}

// ProxyDenials counts the run's requests that either proxy has refused.
func (r Run) ProxyDenials() int {
	var counter denialCounter
	for _, tail := range r.proxyLogs() {
		_ = tail.CopyTo(&counter) // the count is a hint; the logs are the evidence
	}
	return counter.count
}
