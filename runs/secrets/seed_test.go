package secrets

import "flag"

// Property tests repeat exactly, unless -rapid.seed names another seed.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
