package supervisor

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockStandsStillUntilTheLastAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		began := time.Now()
		go func() {
			time.Sleep(time.Minute)
			c.pause()
			time.Sleep(time.Hour)
			c.pause()
			time.Sleep(time.Hour)
			c.resume()
			time.Sleep(time.Hour)
			c.resume()
		}()
		reached := c.reaches(t.Context(), func() time.Time { return began.Add(3 * time.Minute) })
		if want := 3*time.Hour + 3*time.Minute; !reached || time.Since(began) != want {
			t.Errorf("the limit came after %s, want %s", time.Since(began), want)
		}
	})
}
