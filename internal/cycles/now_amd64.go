package cycles

// Now reads the time-stamp counter. It does not wait for earlier instructions
// to finish, so it adds little to the loop that it times.
func Now() Count
