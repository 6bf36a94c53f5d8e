package forge

import (
	"net/http"
	"slices"
	"time"
)

// A postedRemark is a Remark before its author's access is known.
type postedRemark struct {
	Remark
	at time.Time
	// account is how the API names the author; "" if the account was deleted.
	account string
}

// finishRemarks puts remarks in order, and asks canWrite once for each author. A refusal to say means no access. Any
// other failure is returned, so that a rate limit does not pass a maintainer off as a stranger.
func finishRemarks(posted []postedRemark, canWrite func(account string) (bool, error)) ([]Remark, error) {
	slices.SortStableFunc(posted, func(a, b postedRemark) int { return a.at.Compare(b.at) })
	access := map[string]bool{"": false}
	var remarks []Remark
	for _, p := range posted {
		if _, asked := access[p.account]; !asked {
			can, err := canWrite(p.account)
			if err != nil && !refusedWith(err, http.StatusForbidden, http.StatusNotFound) {
				return nil, err
			}
			access[p.account] = can && err == nil
		}
		p.CanWrite = access[p.account]
		remarks = append(remarks, p.Remark)
	}
	return remarks, nil
}
