package config

import "time"

// Limits of one job.
const (
	MaxTargets     = 8
	MaxTargetPorts = 16
)

// Job is work for an agent: one run for each prompt. Its JSON form is stored in run records.
type Job struct {
	Name       string            `json:"name"`
	Image      string            `json:"image"`
	Model      string            `json:"model"`
	Prompts    []string          `json:"prompts,omitempty"`
	Inputs     map[string]string `json:"inputs,omitempty"`  // a guest path to an absolute host path
	Exclude    []string          `json:"exclude,omitempty"` // patterns that ParseExclude accepts
	Scope      string            `json:"scope,omitempty"`
	Credential string            `json:"credential,omitempty"`
	Secrets    map[string]string `json:"secrets,omitempty"` // a variable's name to the absolute host path of its value
	MaxTurns   int               `json:"max_turns"`
	MaxCalls   int               `json:"max_calls,omitempty"` // for a command, which has no turns
	Timeout    time.Duration     `json:"timeout"`
	Ready      []string          `json:"ready,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	Targets    []Target          `json:"targets,omitempty"`

	AllowSecrets []string          `json:"allow_secrets,omitempty"` // patterns that ParseAllowSecret accepts
	Files        map[string]string `json:"files,omitempty"`         // each name that file() was given, to its absolute host path
}

// Target is a service in a microVM of its own, which only its run's agent can reach.
type Target struct {
	Name    string            `json:"name"`
	Image   string            `json:"image"`
	Ports   []uint16          `json:"ports"`
	Command []string          `json:"command,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}
