package task

// A ForkRequest starts a new task from a turn of another.
type ForkRequest struct {
	Ref
	Prompt     string `json:"prompt" is:"required" max:"1000000" short:"What to do next" help:"What the fork does next."`
	FromTurn   *int   `json:"from_turn,omitempty" short:"Default: last" help:"Start from the end of this turn. Default: the last that has ended."`
	Name       string `json:"name,omitempty" max:"64" short:"Id alias" help:"A name to use in place of the new task's id."`
	Backend    string `json:"backend,omitempty" max:"256" short:"Agent CLI" help:"Carry on with another back end."`
	Model      string `json:"model,omitempty" max:"256" short:"Model id" help:"Carry on with another model."`
	Background bool   `json:"background,omitempty" short:"Don't wait" help:"Return the task's id at once, and do not wait for its end."`
	WaitMS     *int   `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; the task goes on."`
}
