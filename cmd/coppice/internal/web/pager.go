package web

import (
	"fmt"
	"net/http"
)

// A pager is one page of a long list. Its Number counts from 1.
type pager struct {
	Number, Pages  int
	Previous, Next string
}

// pageOf returns the items of the page that a request names.
func pageOf[Item any](s *Server, r *http.Request, items []Item, size int) ([]Item, pager) {
	p := pager{Pages: max(1, (len(items)+size-1)/size)}
	p.Number = min(max(1, number(r, "page")), p.Pages)
	address := func(page int) string {
		query := r.URL.Query()
		query.Set("page", fmt.Sprint(page))
		return s.link(r.URL.Path) + "?" + query.Encode()
	}
	if p.Number > 1 {
		p.Previous = address(p.Number - 1)
	}
	if p.Number < p.Pages {
		p.Next = address(p.Number + 1)
	}
	return items[(p.Number-1)*size : min(p.Number*size, len(items))], p
}
