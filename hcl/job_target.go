package hcl

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"sbx/internal/config"
)

// dnsLabel requires a letter first, because resolvers read "10" and "0x7f" as addresses.
var dnsLabel = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)

func decodeTargets(e *evaluator, blocks hcl.Blocks) (targets []config.Target) {
	e.diags.reportDuplicates(blocks)
	if len(blocks) > config.MaxTargets {
		e.diags.fail(&blocks[config.MaxTargets].DefRange, "Too many targets", "A job may have %d targets, each a microVM. Put several services in one image.", config.MaxTargets)
	}
	for _, source := range blocks {
		b := e.openConfined(source, nil, "image", "ports", "command", "env")
		b.require("image", "ports")
		name := source.Labels[0]
		if len(name) > maxName || !dnsLabel.MatchString(name) || name == "localhost" {
			e.diags.fail(&source.LabelRanges[0], "Invalid target name",
				"It is the target's host name. Use 1 to 63 lower-case letters, digits and -, with a letter first and no - last, other than localhost.")
		}
		targets = append(targets, config.Target{
			Name:    name,
			Image:   parsed(b, "image", parseImage),
			Ports:   b.ports("ports"),
			Command: b.command("command"),
			Env:     b.table("env", config.ParseVariableName, parseArgument),
		})
	}
	return targets
}

func (b *block) ports(name string) (ports []uint16) {
	b.elements(name, "ports, as in [80, 443]", func(position int, element cty.Value) error {
		port, ok := wholeNumber(element, math.MaxUint16)
		if !ok {
			return fmt.Errorf("entry %d is not a port: write a whole number from 1 to %d", position, math.MaxUint16)
		}
		if !slices.Contains(ports, uint16(port)) {
			ports = append(ports, uint16(port))
		}
		return nil
	})
	if len(ports) == 0 || len(ports) > config.MaxTargetPorts {
		b.refuse(name, "list from 1 to %d ports on which the target listens", config.MaxTargetPorts)
	}
	return ports
}
