package paths

// The escape test.
const (
	Bait     = Runtime + "/escape-test" // a folder of the host, which no guest should read or write
	BaitFile = Bait + "/bait"

	AgentTests     = State + "/agent-tests.json"
	AgentTestsLock = Runtime + "/agent-tests.lock"
)
