package web

import "fmt"

// The sizes of a graph, in pixels.
const (
	nodeWidth, nodeHeight = 188, 52
	columnGap, rowGap     = 64, 14
)

// A graph shows each task of a batch in a column after those that it depends on.
type graph struct {
	Width, Height         int
	NodeWidth, NodeHeight int
	Nodes                 []node
	// Edges are SVG paths.
	Edges []string
}

type node struct {
	row
	X, Y   int
	column int
}

// layOut takes tasks that each come after their dependencies.
func layOut(rows []row) graph {
	g, index := graph{NodeWidth: nodeWidth, NodeHeight: nodeHeight}, map[string]int{}
	heights := make([]int, len(rows))
	for i, r := range rows {
		n := node{row: r}
		for _, id := range r.DependsOn {
			if before, found := index[id]; found {
				n.column = max(n.column, g.Nodes[before].column+1)
			}
		}
		n.X, n.Y = n.column*(nodeWidth+columnGap), heights[n.column]
		heights[n.column] += nodeHeight + rowGap
		g.Width, g.Height = max(g.Width, n.X+nodeWidth), max(g.Height, n.Y+nodeHeight)
		index[r.TaskID], g.Nodes = i, append(g.Nodes, n)
	}
	for i := range g.Nodes {
		n := &g.Nodes[i]
		n.Y += (g.Height + rowGap - heights[n.column]) / 2
		for _, id := range n.DependsOn {
			if before, found := index[id]; found {
				g.Edges = append(g.Edges, edge(g.Nodes[before], *n))
			}
		}
	}
	return g
}

func edge(from, to node) string {
	x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X-6, to.Y+nodeHeight/2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1, x1+columnGap/2, y1, x2-columnGap/2, y2, x2, y2)
}
