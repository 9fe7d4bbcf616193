package verbs

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/internal/cure"
	"github.com/weft/weft/internal/inventory"
)

// Device is an open RDMA device.
type Device struct {
	Name string
	Attr DeviceAttr
	// Calls counts the data path's calls of C.
	Calls Calls

	handle  uintptr
	context *context
	channel uintptr
	scratch *scratch
}

// Calls counts calls of C, and the requests that they posted.
type Calls struct {
	PostSend, PostRecv, Poll   int
	Sends, Signalled, Receives int
}

// OpenDevices opens the devices. refused says why it could not open the others.
func OpenDevices() (devices []*Device, refused []inventory.Device, err error) {
	if err := load(); err != nil {
		return nil, nil, err
	}
	var count int32
	list, err := getDeviceList.create(uintptr(unsafe.Pointer(&count)))
	if errors.Is(err, unix.ENOSYS) { // the kernel has no RDMA support
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	defer func() { _, _ = freeDeviceList.call(list) }()
	for _, listed := range unsafe.Slice(at[uintptr](list), count) {
		d := &Device{Name: unix.ByteSliceToString(at[device](listed).name[:])}
		if err := d.open(listed); err != nil {
			refused = append(refused, inventory.Device{Name: d.Name, Err: err})
			_ = d.Close() // err matters more
		} else {
			devices = append(devices, d)
		}
	}
	return devices, refused, nil
}

func (d *Device) open(listed uintptr) (err error) {
	if at[device](listed).transport != transportIB {
		return errors.New("it is neither InfiniBand nor RoCE")
	}
	if d.handle, err = openDevice.create(listed); errors.Is(err, os.ErrPermission) || errors.Is(err, os.ErrNotExist) {
		return cure.With(err, "let this user read and write /dev/infiniband/uverbs* (Docker: --device /dev/infiniband)")
	} else if err != nil {
		return err
	}
	d.context = at[context](d.handle)
	if err := queryDevice.do(d.handle, uintptr(unsafe.Pointer(&d.Attr))); err != nil {
		return err
	}
	if d.scratch, err = newScratch(); err != nil {
		return err
	}
	if d.channel, err = createChannel.create(d.handle); err != nil {
		return err
	}
	return os.NewSyscallError("fcntl", errors.Join(unix.SetNonblock(d.ChannelFD(), true), unix.SetNonblock(d.AsyncFD(), true)))
}

// Close releases d, after all that was made from it.
func (d *Device) Close() error {
	var errs []error
	if d.channel != 0 {
		errs = append(errs, destroyChannel.do(d.channel))
	}
	if d.scratch != nil {
		errs = append(errs, d.scratch.free())
	}
	if d.handle != 0 {
		errs = append(errs, closeDevice.do(d.handle))
	}
	return errors.Join(errs...)
}

// IsSoftRoCE reports whether d is the kernel's emulation, which has a vendor's number of its own.
func (d *Device) IsSoftRoCE() bool { return d.Attr.Vendor == 0xffffff }

// Port describes a port. They are numbered from 1.
func (d *Device) Port(number uint8) (PortAttr, error) {
	var attr PortAttr
	err := queryPort.do(d.handle, uintptr(number), uintptr(unsafe.Pointer(&attr)))
	return attr, err
}

// GIDs returns the rows in use of all ports' tables, which have most rows in all.
func (d *Device) GIDs(most int) ([]GIDEntry, error) {
	// The kernel refuses a table that is too small, and most have only a few rows in use.
	for size := min(most, 32); ; size = min(most, 4*size) {
		rows := make([]GIDEntry, max(size, 1))
		n, errno := queryGIDTable.call(d.handle, uintptr(unsafe.Pointer(&rows[0])), uintptr(len(rows)), 0, unsafe.Sizeof(rows[0]))
		if int(n) >= 0 {
			return rows[:n], nil
		}
		if size == most {
			return nil, failure(queryGIDTable.name, n, errno)
		}
	}
}

// ChannelFD is readable when an armed completion queue has had a completion.
func (d *Device) ChannelFD() int { return int(at[channel](d.channel).fd) }

// ClearChannel takes one such notice, and reports whether there was one.
func (d *Device) ClearChannel() bool {
	s := d.scratch
	if r, _ := invoke(getCQEvent.address, d.channel, address(&s.result[0]), address(&s.result[1]), 0, 0); int32(r) != 0 {
		return false
	}
	_, _ = invoke(ackCQEvents.address, s.result[0], 1, 0, 0, 0)
	return true
}

// AsyncFD is readable when the device has an event to report.
func (d *Device) AsyncFD() int { return int(d.context.asyncFD) }

// NextEvent takes one of those. It returns an error if the event means that requests
// may never complete; the failure of one queue pair shows in its completions.
func (d *Device) NextEvent() error {
	var event asyncEvent
	if err := getAsyncEvent.do(d.handle, uintptr(unsafe.Pointer(&event))); errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return nil
	} else if err != nil {
		return err
	}
	_, _ = ackAsyncEvent.call(uintptr(unsafe.Pointer(&event)))
	switch event.kind {
	case eventCQError, eventDeviceFatal, eventSRQError:
		return errors.New(eventText.text(event.kind))
	}
	return nil
}

// Bytes returns the size that m stands for.
func (m MTU) Bytes() int { return 128 << m }

// Bandwidth returns the link's data rate in bytes per second. A width or speed that
// is newer than these tables counts as four lanes, or 100 Gb/s a lane.
func (p *PortAttr) Bandwidth() float64 {
	lanes, known := map[uint8]float64{1: 1, 2: 4, 4: 8, 8: 12, 16: 2}[p.Width]
	if !known {
		lanes = 4
	}
	// SDR, DDR and QDR spend a fifth of their signalling rate on line code. Ethernet
	// ports borrow the codes, and have the whole rate.
	gigabits, known := map[uint8]float64{1: 2.5, 2: 5, 4: 10, 8: 10, 16: 13.64, 32: 25, 64: 50, 128: 100}[p.Speed]
	if !known {
		gigabits = 100
	} else if p.Speed <= 4 && p.LinkLayer != Ethernet {
		gigabits *= 0.8
	}
	return lanes * gigabits * 1e9 / 8
}
