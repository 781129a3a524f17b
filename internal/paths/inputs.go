package paths

// InputScans remembers which files of a job's inputs hold no secret.
const InputScans = Cache + "/inputs"
