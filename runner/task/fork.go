package task

// A ForkRequest starts a new task from a turn of another.
type ForkRequest struct {
	Ref
	Prompt     string `json:"prompt" is:"required" max:"1000000" help:"What the fork does next."`
	FromTurn   *int   `json:"from_turn,omitempty" help:"Start from the end of this turn. Default: the last that has ended."`
	Name       string `json:"name,omitempty" max:"64" help:"A name to use as its id."`
	Backend    string `json:"backend,omitempty" max:"256" help:"Another back end."`
	Model      string `json:"model,omitempty" max:"256" help:"Another model."`
	Background bool   `json:"background,omitempty" help:"Return a handle at once."`
	WaitMS     *int   `json:"wait_ms,omitempty" max:"86400000" help:"Wait at most this long; the task goes on."`
}
