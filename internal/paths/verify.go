package paths

// The escape test.
const (
	Bait     = Runtime + "/escape-test" // a folder of the host, which no guest should read or write
	BaitFile = Bait + "/bait"
)

// What verifications have found.
const (
	AgentTestsDir = State + "/agent-tests"
	AgentTestList = State + "/agent-tests.json" // of the first releases
	Waived        = State + "/waived.json"
	Incidents     = State + "/incidents.json"
	RecordsLock   = Runtime + "/records.lock" // for a change to any of these
)
