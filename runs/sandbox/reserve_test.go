package sandbox

import (
	"os"
	"syscall"
	"testing"

	"sbx/internal/config"
)

func reserved(t *testing.T, run Run) config.Size {
	t.Helper()
	info, err := os.Stat(run.Path(reserveFile))
	must(t, err)
	if allocated := info.Sys().(*syscall.Stat_t).Blocks * 512; allocated < info.Size() {
		t.Errorf("only %d of its %d bytes are on the disk", allocated, info.Size())
	}
	return config.Size(info.Size())
}

func TestTheReserveIsGivenUpInStepsAndNeverBelowAFloor(t *testing.T) {
	run := newRun(t, Spec{})
	must(t, run.takeReserve(4*reserveStep))
	steps := 0
	for makeRoom := run.roomDownTo(reserveStep + 4096); makeRoom(); {
		steps++
	}
	if left := reserved(t, run); steps != 3 || left != reserveStep+4096 {
		t.Errorf("%d steps left %s", steps, left)
	}
	if run.roomDownTo(2*reserveStep)() || reserved(t, run) != reserveStep+4096 {
		t.Error("a higher floor changed it")
	}
}

func TestOutputCannotTakeTheRoomOfOut(t *testing.T) {
	spec := Spec{Host: config.Config{Runs: config.Runs{MaxOut: config.MiB}}}
	run := newRun(t, spec)
	must(t, run.takeReserve(printingFloor(spec.Host)+2*reserveStep))
	must(t, os.Symlink("/dev/full", run.Path(StdoutFile)))
	rec, err := run.newRecorder(spec, nil)
	must(t, err)
	stream, err := rec.stream(StdoutFile, maxOutput, rec.lines(kindStdout))
	must(t, err)
	_, err = stream.Write([]byte("x"))
	rec.close()
	if left := reserved(t, run); err == nil || left != config.MiB+closingRoom {
		t.Errorf("the write gave %v, and left %s", err, left)
	}
	wantLosses(t, run, "stdout is not whole: write "+run.Path(StdoutFile)+": no space left on device")
}

func TestAReserveThatDoesNotFitLeavesNothing(t *testing.T) {
	run := newRun(t, Spec{})
	if err := run.takeReserve(1 << 62); err == nil || run.has(reserveFile) {
		t.Errorf("got %v, and the file is there: %t", err, run.has(reserveFile))
	}
}
