package state

// OnlyLooked reports whether a person took the turn and changed no file. That neither finishes the work nor spoils it.
func (turn *Turn) OnlyLooked() bool {
	return turn.Attached && turn.After.Tree != "" && turn.After.Tree == turn.Before.Tree
}
