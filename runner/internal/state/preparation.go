package state

// A Preparation is what a task's folder was given besides its tracked files.
type Preparation struct {
	// HasSetup says that the repository has a setup command, which may change Base.
	HasSetup bool `json:"setup,omitempty"`
}
