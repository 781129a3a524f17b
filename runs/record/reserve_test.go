package record

import (
	"os"
	"syscall"
	"testing"

	"sbx/internal/config"
	"sbx/internal/testkit"
)

func reserved(t *testing.T, run Run) config.Size {
	t.Helper()
	info, err := os.Stat(run.Path(ReserveFile))
	testkit.Must(t, err)
	if allocated := info.Sys().(*syscall.Stat_t).Blocks * 512; allocated < info.Size() {
		t.Errorf("only %d of its %d bytes are on the disk", allocated, info.Size())
	}
	return config.Size(info.Size())
}

func TestTheReserveIsGivenUpInStepsAndNeverBelowAFloor(t *testing.T) {
	run := newRun(t, Spec{})
	testkit.Must(t, run.TakeReserve(4*ReserveStep))
	steps := 0
	for makeRoom := run.ReleaseReserve(ReserveStep + 4096); makeRoom(); {
		steps++
	}
	if left := reserved(t, run); steps != 3 || left != ReserveStep+4096 {
		t.Errorf("%d steps left %s", steps, left)
	}
	if run.ReleaseReserve(2*ReserveStep)() || reserved(t, run) != ReserveStep+4096 {
		t.Error("a higher floor changed it")
	}
}

func TestOutputCannotTakeTheRoomOfOut(t *testing.T) {
	spec := Spec{Host: config.Config{Runs: config.Runs{MaxOut: config.MiB}}}
	run := newRun(t, spec)
	testkit.Must(t, run.TakeReserve(PrintingFloor(spec.Host)+2*ReserveStep))
	testkit.Must(t, os.Symlink("/dev/full", run.Path(StdoutFile)))
	rec, err := run.NewRecorder(spec, nil)
	testkit.Must(t, err)
	stream, err := rec.Stream(StdoutFile, MaxOutput, rec.Lines(KindStdout))
	testkit.Must(t, err)
	_, err = stream.Write([]byte("x"))
	rec.Close()
	if left := reserved(t, run); err == nil || left != config.MiB+ClosingRoom {
		t.Errorf("the write gave %v, and left %s", err, left)
	}
	wantLosses(t, run, "stdout is not whole: write "+run.Path(StdoutFile)+": no space left on device")
}

func TestAReserveThatDoesNotFitLeavesNothing(t *testing.T) {
	run := newRun(t, Spec{})
	if err := run.TakeReserve(1 << 62); err == nil || run.Has(ReserveFile) {
		t.Errorf("got %v, and the file is there: %t", err, run.Has(ReserveFile))
	}
}
