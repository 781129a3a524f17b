package inputs

// Finding is a file that looks like a secret.
type Finding struct {
	Path string `json:"path"` // in the guest
}
