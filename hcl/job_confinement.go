package hcl

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	noPrivileges  = "privileged mode or more capabilities. The agent is already root in its own microVM."
	noNetworking  = "host networking or another network. Name a scope, or add a target block."
	noDevices     = "a device of the host. Remove it."
	noMounts      = "a mount. Files go in through inputs and come back through /out."
	noAnnotations = "annotations or another runtime. The host's config sets up every microVM."
)

// forbiddenSettings maps the settings by which other tools weaken a container's boundary to the reason why sbx has no such
// setting.
var forbiddenSettings = map[string]string{
	"privileged": noPrivileges, "cap_add": noPrivileges, "capabilities": noPrivileges, "security_opt": noPrivileges,
	"network": noNetworking, "networks": noNetworking, "network_mode": noNetworking, "host_network": noNetworking, "net": noNetworking,
	"device": noDevices, "devices": noDevices, "gpus": noDevices,
	"mount": noMounts, "mounts": noMounts, "volume": noMounts, "volumes": noMounts, "binds": noMounts,
	"annotation": noAnnotations, "annotations": noAnnotations, "runtime": noAnnotations,
}

// openConfined opens a block that describes a guest. It reports each of the forbiddenSettings with its reason, whether
// it is written as an attribute or as a block.
func (e *evaluator) openConfined(source *hcl.Block, nested []hcl.BlockHeaderSchema, attributes ...string) *block {
	refused := func(name string, at hcl.Range) bool {
		withheld, isForbidden := forbiddenSettings[name]
		if isForbidden {
			e.diags.fail(&at, "Not possible in a sandbox", "No setting gives a %s %s", source.Type, withheld)
		}
		return isForbidden
	}
	written := source.Body.(*hclsyntax.Body) // job files are never JSON
	rest := *written
	rest.Attributes, rest.Blocks = hclsyntax.Attributes{}, nil
	for name, attr := range written.Attributes {
		if !refused(name, attr.NameRange) {
			rest.Attributes[name] = attr
		}
	}
	for _, inner := range written.Blocks {
		if !refused(inner.Type, inner.TypeRange) {
			rest.Blocks = append(rest.Blocks, inner)
		}
	}
	confined := *source
	confined.Body = &rest
	return e.openBlock(&confined, &hcl.BodySchema{Attributes: optional(attributes...), Blocks: nested})
}
