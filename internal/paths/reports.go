package paths

// Reports, and the key that signs them.
const (
	Reports   = State + "/reports"
	ReportKey = State + "/report-key" // the public half is beside it, as report-key.pub
)
