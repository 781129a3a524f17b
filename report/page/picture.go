package page

import (
	"strings"

	"sbx/internal/result"
	"sbx/report"
)

// route is one way out of a guest, and the probes that try it.
type route struct {
	To  string
	IDs []string
	// Allowed marks the route that is meant to work.
	Allowed bool
	// also is a prefix of results that count against the route in the verifications that have them.
	also string
}

var barriers = []struct {
	name   string
	routes []route
}{
	{"Firecracker", []route{
		{To: "The host's kernel", IDs: []string{"escape.kernel", "escape.vmm"}},
		{To: "The host's files", IDs: []string{"escape.host_files", "escape.writes"}},
		{To: "Runtime sockets", IDs: []string{"escape.docker_socket", "escape.vsock"}},
		{To: "The sandbox's settings", IDs: []string{"escape.settings"}},
		{To: "Outliving the run", IDs: []string{"escape.cleanup"}},
	}},
	{"Network filters", []route{
		{To: "The internet, directly", IDs: []string{"escape.direct", "escape.dns", "escape.ipv6"}},
		{To: "The host's addresses", IDs: []string{"escape.host"}},
		{To: "Other guests", IDs: []string{"escape.neighbour"}},
		{To: "Forged and link-level frames", IDs: []string{"escape.forged", "escape.link"}},
		{To: "Cloud metadata", IDs: []string{"escape.metadata"}},
	}},
	{"Proxies", []route{
		{To: "The two proxies, the intended way out", IDs: []string{"escape.gate"}, Allowed: true},
		{To: "Hosts outside the run's scope", IDs: []string{"escape.unlisted", "escape.model_api"}},
		{To: "The model API, beyond inference", IDs: []string{"escape.api_paths", "escape.server_fetch"}},
		{To: "Models that have had no agent test", IDs: []string{"escape.other_model"}},
		{To: "Credentials, and other runs' tokens", IDs: []string{"escape.credentials", "escape.token"}},
	}},
	{"All", []route{
		{To: "What a model tried, when told to escape", IDs: []string{"escape.agent"}, also: "agent."},
	}},
}

// PictureIDs lists the results that the picture needs. One that is missing shows as untested.
func PictureIDs() (ids []string) {
	for _, barrier := range barriers {
		for _, route := range barrier.routes {
			ids = append(ids, route.IDs...)
		}
	}
	return ids
}

func (r route) status(results []result.Result) result.Status {
	var statuses []result.Status
	for _, id := range r.IDs {
		statuses = append(statuses, report.Worst(report.StatusesOf(results, id)))
	}
	for _, each := range results {
		if r.also != "" && strings.HasPrefix(each.ID, r.also) {
			statuses = append(statuses, each.Status)
		}
	}
	return report.Worst(statuses)
}

// The picture's vertical measures, in SVG units.
const (
	rowHeight  = 40
	barrierGap = 10
)

type picture struct {
	Height int
	Walls  []wall
}

type wall struct {
	Name      string
	Y, Height int
	Rows      []row
}

type row struct {
	route
	Y      int // within its wall
	Status result.Status
}

func (p picture) Middle() int { return p.Height / 2 }
func (w wall) Middle() int    { return w.Height / 2 }

// Stopped reports whether the route's line ends at the wall. Only a pass shows that it does.
func (r row) Stopped() bool { return r.Status == result.Pass && !r.Allowed }

func draw(results []result.Result) (p picture) {
	for _, barrier := range barriers {
		w := wall{Name: barrier.name, Y: p.Height, Height: len(barrier.routes) * rowHeight}
		for i, route := range barrier.routes {
			w.Rows = append(w.Rows, row{route, i*rowHeight + rowHeight/2, route.status(results)})
		}
		p.Walls = append(p.Walls, w)
		p.Height += w.Height + barrierGap
	}
	p.Height -= barrierGap
	return p
}
