package state

// A Lineage is where a turn's files and conversation came from, and where the conversation stood at its end.
type Lineage struct {
	// Conversation is the one that the turn ended in, and Mark the agent's name for that point of it.
	Conversation string `json:"conversation,omitempty"`
	Mark         string `json:"mark,omitempty"`
}
