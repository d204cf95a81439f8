package worker

import "time"

const (
	// batchTarget is the time that batches are sized to take, when their count allows.
	batchTarget = 500 * time.Millisecond
	firstBatch  = 256
	smallBatch  = 16
	// leap is how much a new sizer's limit may grow at once.
	leap = 8
)

// sizer chooses how many records the next transaction takes. It grows the batch while that is quick,
// and after a failure with no known culprit it narrows down on one.
type sizer struct {
	limit, most int
	// suspects is how many of the next records include one that fails; step is how many of them to try.
	suspects, step int
	halving        bool
	// wary: a batch has failed or been slow, so the limit grows only by doubling.
	wary bool
}

func newSizer(most int) sizer { return sizer{limit: min(firstBatch, most), most: most} }

func (s *sizer) narrowing() bool { return s.suspects > 0 }

func (s *sizer) next() int {
	if s.narrowing() {
		return min(s.step, s.suspects)
	}
	return s.limit
}

// passed records a commit of total records, of which taken were this sizer's.
func (s *sizer) passed(taken, total int, elapsed time.Duration) {
	if s.narrowing() {
		if s.suspects = max(s.suspects-taken, 0); taken == 0 {
			s.suspects = 0
		}
		if s.halving {
			s.step = (s.suspects + 1) / 2
		}
		return
	}
	switch {
	case elapsed > batchTarget:
		s.limit, s.wary = min(s.limit, max(int(int64(total)*int64(batchTarget)/int64(elapsed)), 1)), true
	case total >= s.limit && elapsed < batchTarget/leap && !s.wary:
		s.limit = min(s.limit*leap, s.most)
	case total >= s.limit && elapsed < batchTarget/2:
		s.limit = min(s.limit*2, s.most)
	}
}

// failed records that one of the next taken records may be at fault.
func (s *sizer) failed(taken int, slow bool) {
	s.suspects, s.step, s.halving, s.wary = taken, (taken+1)/2, !slow, true
	// A try that times out costs far more than many that pass, so take small steps instead of halves.
	if slow {
		s.limit = max(s.limit/2, 1)
		if s.step = 1; taken > 2*smallBatch {
			s.step = 2 * smallBatch
		}
	}
}

// undid records a commit of total records that took that many passes again. Each pass repeats the whole batch,
// so the cheapest batch holds about two failures.
func (s *sizer) undid(passes, total int) {
	s.limit, s.wary = min(s.limit, max(4*total/(passes+2), smallBatch)), true
}

// found ends the search. Where failures are frequent, smaller batches waste less.
func (s *sizer) found() {
	s.suspects, s.wary = 0, true
	s.limit = min(s.limit, max(s.limit/2, smallBatch))
}
