package vmm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

func readValue(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

// sliceValue gives "" for a file that the slice lacks, as it does when that controller is off.
func (m process) sliceValue(name string) (string, error) {
	value, err := readValue(filepath.Join(m.slice, name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return value, err
}

func (m process) memoryProblems() (problems []string, err error) {
	cgroup, errCgroup := readValue(m.proc + "/cgroup")
	limit, errLimit := m.sliceValue("memory.max")
	swap, errSwap := m.sliceValue("memory.swap.max")
	if !strings.Contains(cgroup, "/"+filepath.Base(m.slice)+"/") {
		problems = append(problems, "the VMM is outside its run's slice, in "+cgroup)
	}
	if bytes, err := strconv.ParseInt(limit, 10, 64); err != nil || bytes > int64(m.memory) {
		problems = append(problems, fmt.Sprintf("the run's memory.max is %q, and it was admitted with %s", limit, m.memory))
	}
	if swap != "0" && swap != "" { // a kernel without swap has no such file
		problems = append(problems, "the run's memory.swap.max is "+swap)
	}
	return problems, errors.Join(errCgroup, errLimit, errSwap)
}

func (m process) oomProblems() ([]string, error) {
	text, err := readValue(m.proc + "/oom_score_adj")
	if score, _ := strconv.Atoi(text); score < vmmOOMScore {
		return []string{"the VMM's oom_score_adj is " + text}, err
	}
	return nil, err
}

// The jailer allows 2048. A VMM that it did not start inherits a limit of five digits or more.
var fewDescriptors = regexp.MustCompile(`(?m)^Max open files +\d+ +\d{1,4} `)

func (m process) shareProblems() (problems []string, err error) {
	tasks, errTasks := m.sliceValue("pids.max")
	weight, errWeight := m.sliceValue("cpu.weight")
	limits, errLimits := readValue(m.proc + "/limits")
	if tasks == "" || tasks == "max" {
		problems = append(problems, "the run has no task limit")
	}
	if weight == "" {
		problems = append(problems, "the run has no CPU weight")
	}
	if !fewDescriptors.MatchString(limits) {
		problems = append(problems, "the VMM lacks the jailer's limit on descriptors")
	}
	return problems, errors.Join(errTasks, errWeight, errLimits)
}
