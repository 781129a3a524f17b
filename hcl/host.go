package hcl

import (
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"sbx/internal/config"
)

const maxConcurrent = 1024

var hostBlocks = []hcl.BlockHeaderSchema{
	{Type: "kata"},
	{Type: "docker"},
	{Type: "storage"},
	{Type: "network"},
	{Type: "agents"},
	{Type: "runs"},
	{Type: "credential", LabelNames: []string{"name"}},
	{Type: "scope", LabelNames: []string{"name"}},
	{Type: "waiver", LabelNames: []string{"control"}},
	{Type: "job", LabelNames: []string{"name"}}, // only to say where it belongs
}

// maxName is checked apart from namePattern, because a pattern with a count is slow to compile and every start of sbx
// would pay for that.
const maxName = 63

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// decodeHost turns a host's blocks into a Config. It sorts named blocks, so that moving one between files changes
// nothing.
func decodeHost(e *evaluator, blocks hcl.Blocks, opts Options) config.Config {
	var c config.Config
	for _, kind := range hostBlocks {
		same := blocks.OfType(kind.Type)
		e.diags.reportDuplicates(same)
		slices.SortStableFunc(same, func(a, b *hcl.Block) int { return slices.Compare(a.Labels, b.Labels) })
		for _, b := range same {
			switch b.Type {
			case "kata":
				c.Kata = decodeKata(e, b, opts.Machine.Arch)
			case "docker":
				c.Docker = decodeDocker(e, b)
			case "storage":
				c.Storage = decodeStorage(e, b)
			case "network":
				c.Network.Subnet = parsed(e.openFlatBlock(b, "subnet"), "subnet", parseSubnet)
			case "agents":
				c.Agents = decodeAgents(e, b)
			case "runs":
				c.Runs = decodeRuns(e, b)
			case "credential":
				c.Credentials = append(c.Credentials, decodeCredential(e, b))
			case "scope":
				c.Scopes = append(c.Scopes, decodeScope(e, b))
			case "waiver":
				c.Waivers = append(c.Waivers, decodeWaiver(e, b, opts))
			case "job":
				e.diags.fail(&b.DefRange, "Job in a host config",
					"A job belongs in its own file, so that writing one never changes the host. Move it out of the config and pass that file to `sbx run`.")
			}
		}
	}
	return c
}

func decodeAgents(e *evaluator, source *hcl.Block) config.Agents {
	b := e.openFlatBlock(source, "concurrent", "memory")
	return config.Agents{Concurrent: b.count("concurrent", maxConcurrent), Memory: b.size("memory", 64*config.MiB)}
}

func decodeRuns(e *evaluator, source *hcl.Block) config.Runs {
	b := e.openFlatBlock(source, "keep", "max_out")
	return config.Runs{Keep: config.Duration(b.duration("keep", time.Second)), MaxOut: b.size("max_out", config.MiB)}
}

// name returns the block's label. It ends up in file names and logs, so it must be plain.
func (b *block) name() string {
	name := b.header.Labels[0]
	if len(name) > maxName || !namePattern.MatchString(name) {
		b.eval.diags.fail(&b.header.LabelRanges[0], "Invalid "+b.header.Type+" name",
			"Use 1 to 63 lower-case letters, digits, _ and -, and start with a letter or a digit.")
	}
	return name
}
