; The tape: an arena that hands out memory by bumping a pointer and takes it all back at once.
;
; A tape starts in a small buffer, mostly on the stack, and goes on in chunks. It keeps its spare
; chunks in the order in which it last used them. A closed tape gives them to a pool, so the next
; call finds its pages mapped. Threads share the pool through atomics. It holds at most 4 lists of
; at most 512 MiB each.

%gradalog.tape = type {
  ptr, ; the next free byte
  ptr, ; the end of the current chunk
  ptr, ; the chunks in use, the newest first
  ptr, ; the spare chunks
  ptr, ; the first deferred call
  ptr  ; where the next deferred call is linked in
}
%gradalog.head = type { %gradalog.tape, ptr }      ; and the first tracked block
%gradalog.tracked = type { ptr, ptr, ptr, i64 }    ; the next one, the link to this, its start, its size
%gradalog.chunk = type { ptr, i64 }                ; the next chunk, and this one's whole size
%gradalog.deferred = type { ptr, ptr, ptr, ptr }   ; the next one, the action, its two arguments

@gradalog.chunks = linkonce_odr hidden global [4 x ptr] zeroinitializer
@gradalog.exhausted = private constant [38 x i8] c"gradalog: out of memory for the tape\0A\00"
@gradalog.no.room = private constant [38 x i8] c"gradalog: out of memory for a shadow\0A\00"

; It keeps to ISO C, whose names no program may use for something else.
define linkonce_odr hidden void @gradalog.say(ptr %message) noinline cold nounwind {
  %stream = load ptr, ptr @stderr
  call i32 @fputs(ptr %message, ptr %stream)
  call i32 @fflush(ptr %stream)
  ret void
}

define linkonce_odr hidden void @gradalog.stop_if(i1 %condition, ptr %message) alwaysinline nounwind {
  br i1 %condition, label %stop, label %done
stop:
  call void @gradalog.say(ptr %message)
  call void @abort()
  unreachable
done:
  ret void
}

define linkonce_odr hidden ptr @gradalog.foreign(ptr %pointer) alwaysinline nounwind {
  ret ptr %pointer
}

; `tape` has `size` bytes, of which the first 56 are the tape's own fields.
define linkonce_odr hidden void @gradalog.tape.open(ptr %tape, i64 %size) alwaysinline nounwind {
  %buffer = getelementptr %gradalog.head, ptr %tape, i64 1
  %end = getelementptr i8, ptr %tape, i64 %size
  %first = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 4
  %1 = insertvalue %gradalog.tape zeroinitializer, ptr %buffer, 0
  %2 = insertvalue %gradalog.tape %1, ptr %end, 1
  %3 = insertvalue %gradalog.tape %2, ptr %first, 5
  %4 = insertvalue %gradalog.head zeroinitializer, %gradalog.tape %3, 0
  store %gradalog.head %4, ptr %tape
  ret void
}

; A tape that outlives the call that makes it.
define linkonce_odr hidden ptr @gradalog.tape.create() noinline nounwind {
  %tape = call ptr @malloc(i64 1024)
  %failed = icmp eq ptr %tape, null
  call void @gradalog.stop_if(i1 %failed, ptr @gradalog.exhausted)
  call void @gradalog.tape.open(ptr %tape, i64 1024)
  ret ptr %tape
}

define linkonce_odr hidden void @gradalog.tape.release(ptr %tape) noinline nounwind {
  call void @gradalog.tape.close(ptr %tape)
  call void @free(ptr %tape)
  ret void
}

; The next free byte is always a multiple of 8. `alignment` is a power of two.
define linkonce_odr hidden ptr @gradalog.tape.allocate(ptr %tape, i64 %size, i64 %alignment) alwaysinline nounwind {
start:
  %end.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 1
  %padded = call i64 @llvm.uadd.sat.i64(i64 %size, i64 7)
  %whole = and i64 %padded, -8
  %beyond = call i64 @llvm.usub.sat.i64(i64 %alignment, i64 8)
  %needed = call i64 @llvm.uadd.sat.i64(i64 %whole, i64 %beyond)
  %next = load ptr, ptr %tape
  %end = load ptr, ptr %end.field
  %next.number = ptrtoint ptr %next to i64
  %end.number = ptrtoint ptr %end to i64
  %room = sub i64 %end.number, %next.number
  %fits = icmp ult i64 %needed, %room
  br i1 %fits, label %take, label %grow, !prof !{!"branch_weights", i32 2000, i32 1}
grow:
  %fresh = call ptr @gradalog.tape.grow(ptr %tape, i64 %needed)
  br label %take
take:
  %free = phi ptr [ %next, %start ], [ %fresh, %grow ]
  %free.number = ptrtoint ptr %free to i64
  %negated = sub i64 0, %free.number
  %gap = and i64 %negated, %beyond
  %block = getelementptr i8, ptr %free, i64 %gap
  %after = getelementptr i8, ptr %block, i64 %whole
  store ptr %after, ptr %tape
  ret ptr %block
}

; The same, for callers that are not worth the code.
define linkonce_odr hidden ptr @gradalog.tape.take(ptr %tape, i64 %size) noinline nounwind {
  %block = call ptr @gradalog.tape.allocate(ptr %tape, i64 %size, i64 8)
  ret ptr %block
}

; Gives `block`, unless that is null.
define linkonce_odr hidden ptr @gradalog.tape.take_once(ptr %tape, i64 %size, ptr %block) alwaysinline nounwind {
start:
  %none = icmp eq ptr %block, null
  br i1 %none, label %take, label %done
take:
  %taken = call ptr @gradalog.tape.take(ptr %tape, i64 %size)
  br label %done
done:
  %either = phi ptr [ %block, %start ], [ %taken, %take ]
  ret ptr %either
}

; Moves on to the first spare chunk that is large enough, and frees those before it. A new chunk
; is twice as large as the last, from 64 KiB up to 16 MiB, or as large as it must be.
define linkonce_odr hidden ptr @gradalog.tape.grow(ptr %tape, i64 %needed) noinline cold nounwind {
start:
  %end.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 1
  %used.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 2
  %spare.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 3
  %least = call i64 @llvm.uadd.sat.i64(i64 %needed, i64 24)
  %newest = load ptr, ptr %used.field
  %own = load ptr, ptr %spare.field
  %first = icmp eq ptr %newest, null
  %lacks = icmp eq ptr %own, null
  %bare = and i1 %first, %lacks
  br i1 %bare, label %borrow, label %look
borrow:
  %index = phi i64 [ 0, %start ], [ %following, %borrow ]
  %place = getelementptr ptr, ptr @gradalog.chunks, i64 %index
  %pooled = atomicrmw xchg ptr %place, ptr null acquire, align 8
  store ptr %pooled, ptr %spare.field
  %following = add i64 %index, 1
  %more = icmp ult i64 %following, 4
  %empty = icmp eq ptr %pooled, null
  %again = and i1 %empty, %more
  br i1 %again, label %borrow, label %look
look:
  %spare = load ptr, ptr %spare.field
  %none = icmp eq ptr %spare, null
  br i1 %none, label %choose, label %measure
measure:
  %rest = load ptr, ptr %spare
  store ptr %rest, ptr %spare.field
  %spare.size.field = getelementptr %gradalog.chunk, ptr %spare, i32 0, i32 1
  %spare.size = load i64, ptr %spare.size.field
  %enough = icmp uge i64 %spare.size, %least
  br i1 %enough, label %use, label %drop
drop:
  call void @free(ptr %spare)
  br label %look
choose:
  br i1 %first, label %make, label %double
double:
  %newest.size.field = getelementptr %gradalog.chunk, ptr %newest, i32 0, i32 1
  %newest.size = load i64, ptr %newest.size.field
  %doubled = shl i64 %newest.size, 1
  %capped = call i64 @llvm.umin.i64(i64 %doubled, i64 16777216)
  br label %make
make:
  %usual = phi i64 [ 65536, %choose ], [ %capped, %double ]
  %made.size = call i64 @llvm.umax.i64(i64 %usual, i64 %least)
  %made = call ptr @malloc(i64 %made.size)
  %failed = icmp eq ptr %made, null
  call void @gradalog.stop_if(i1 %failed, ptr @gradalog.exhausted)
  %made.size.field = getelementptr %gradalog.chunk, ptr %made, i32 0, i32 1
  store i64 %made.size, ptr %made.size.field
  br label %use
use:
  %chunk = phi ptr [ %spare, %measure ], [ %made, %make ]
  %size = phi i64 [ %spare.size, %measure ], [ %made.size, %make ]
  store ptr %newest, ptr %chunk
  store ptr %chunk, ptr %used.field
  %end = getelementptr i8, ptr %chunk, i64 %size
  store ptr %end, ptr %end.field
  %free = getelementptr %gradalog.chunk, ptr %chunk, i64 1
  ret ptr %free
}

define linkonce_odr hidden void @gradalog.defer(ptr %block, ptr %tape, ptr %action, ptr %detail) nounwind {
start:
  %none = icmp eq ptr %block, null
  br i1 %none, label %done, label %note
note:
  %call = call ptr @gradalog.tape.allocate(ptr %tape, i64 32, i64 8)
  %0 = insertvalue %gradalog.deferred zeroinitializer, ptr %action, 1
  %1 = insertvalue %gradalog.deferred %0, ptr %block, 2
  %2 = insertvalue %gradalog.deferred %1, ptr %detail, 3
  store %gradalog.deferred %2, ptr %call
  %last.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 5
  %last = load ptr, ptr %last.field
  store ptr %call, ptr %last
  store ptr %call, ptr %last.field
  br label %done
done:
  ret void
}

; Takes back all that came after `mark`, a copy of the tape's fields, and makes the calls that were
; deferred since, in their order. Never inlined: no access to the tape may move across it.
define linkonce_odr hidden void @gradalog.tape.rewind(ptr %tape, ptr %mark) noinline nounwind {
start:
  %end.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 1
  %used.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 2
  %spare.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 3
  %last.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 5
  %marked = load %gradalog.tape, ptr %mark
  %next = extractvalue %gradalog.tape %marked, 0
  %end = extractvalue %gradalog.tape %marked, 1
  %kept = extractvalue %gradalog.tape %marked, 2
  %last = extractvalue %gradalog.tape %marked, 5
  br label %calls
calls:
  %link = phi ptr [ %last, %start ], [ %pending, %call ]
  %pending = load ptr, ptr %link
  %called = icmp eq ptr %pending, null
  br i1 %called, label %chunks, label %call
call:
  %deferred = load %gradalog.deferred, ptr %pending
  %action = extractvalue %gradalog.deferred %deferred, 1
  %block = extractvalue %gradalog.deferred %deferred, 2
  %detail = extractvalue %gradalog.deferred %deferred, 3
  call void %action(ptr %block, ptr %detail)
  br label %calls
chunks:
  %used = load ptr, ptr %used.field
  %returned = icmp eq ptr %used, %kept
  br i1 %returned, label %reset, label %return
return:
  %older = load ptr, ptr %used
  store ptr %older, ptr %used.field
  %spare = load ptr, ptr %spare.field
  store ptr %spare, ptr %used
  store ptr %used, ptr %spare.field
  br label %chunks
reset:
  store ptr %next, ptr %tape
  store ptr %end, ptr %end.field
  store ptr %last, ptr %last.field
  store ptr null, ptr %last
  ret void
}

; Makes the deferred calls, frees the tracked blocks that are left, and gives the chunks to the pool.
define linkonce_odr hidden void @gradalog.tape.close(ptr %tape) noinline nounwind {
start:
  %mark = alloca %gradalog.tape
  %spare.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 3
  %first.field = getelementptr %gradalog.tape, ptr %tape, i32 0, i32 4
  %beginning = insertvalue %gradalog.tape zeroinitializer, ptr %first.field, 5
  store %gradalog.tape %beginning, ptr %mark
  call void @gradalog.tape.rewind(ptr %tape, ptr %mark)
  %tracked.field = getelementptr %gradalog.head, ptr %tape, i32 0, i32 1
  br label %blocks
blocks:
  %header = load ptr, ptr %tracked.field
  %freed = icmp eq ptr %header, null
  br i1 %freed, label %chunks, label %block
block:
  %left = getelementptr %gradalog.tracked, ptr %header, i64 1
  call void @gradalog.tracked.free(ptr %left)
  br label %blocks
chunks:
  call void @gradalog.tape.trim(ptr %spare.field, i64 536870912)
  %spare = load ptr, ptr %spare.field
  %none = icmp eq ptr %spare, null
  br i1 %none, label %done, label %offer
offer:
  %index = phi i64 [ 0, %chunks ], [ %following, %full ]
  %place = getelementptr ptr, ptr @gradalog.chunks, i64 %index
  %exchange = cmpxchg ptr %place, ptr null, ptr %spare release monotonic, align 8
  %taken = extractvalue { ptr, i1 } %exchange, 1
  br i1 %taken, label %done, label %full
full:
  %following = add i64 %index, 1
  %more = icmp ult i64 %following, 4
  br i1 %more, label %offer, label %discard
discard:
  call void @gradalog.tape.trim(ptr %spare.field, i64 0)
  br label %done
done:
  ret void
}

; Frees the chunks of a list that do not fit within `budget` bytes.
define linkonce_odr hidden void @gradalog.tape.trim(ptr %list, i64 %budget) noinline nounwind {
start:
  br label %look
look:
  %link = phi ptr [ %list, %start ], [ %chunk, %keep ], [ %link, %drop ]
  %left = phi i64 [ %budget, %start ], [ %less, %keep ], [ %left, %drop ]
  %chunk = load ptr, ptr %link
  %none = icmp eq ptr %chunk, null
  br i1 %none, label %done, label %measure
measure:
  %size.field = getelementptr %gradalog.chunk, ptr %chunk, i32 0, i32 1
  %size = load i64, ptr %size.field
  %fits = icmp ule i64 %size, %left
  br i1 %fits, label %keep, label %drop
keep:
  %less = sub i64 %left, %size
  br label %look
drop:
  %rest = load ptr, ptr %chunk
  store ptr %rest, ptr %link
  call void @free(ptr %chunk)
  br label %look
done:
  ret void
}

; A block of the heap that can be freed by itself, and is freed with the tape at the latest.
define linkonce_odr hidden noalias ptr @gradalog.tracked.allocate(ptr %tape, i64 %size, i64 %alignment) noinline nounwind {
begin:
  %aligned = call i64 @llvm.umax.i64(i64 %alignment, i64 16)
  %more = add i64 %aligned, 31
  %whole = call i64 @llvm.uadd.sat.i64(i64 %size, i64 %more)
  %start = call ptr @malloc(i64 %whole)
  %failed = icmp eq ptr %start, null
  call void @gradalog.stop_if(i1 %failed, ptr @gradalog.no.room)
  %beyond = getelementptr i8, ptr %start, i64 %more
  %mask = sub i64 0, %aligned
  %block = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 %mask)
  %header = getelementptr %gradalog.tracked, ptr %block, i64 -1
  %link = getelementptr %gradalog.head, ptr %tape, i32 0, i32 1
  %next = load ptr, ptr %link
  %0 = insertvalue %gradalog.tracked poison, ptr %next, 0
  %1 = insertvalue %gradalog.tracked %0, ptr %link, 1
  %2 = insertvalue %gradalog.tracked %1, ptr %start, 2
  %3 = insertvalue %gradalog.tracked %2, i64 %size, 3
  store %gradalog.tracked %3, ptr %header
  store ptr %header, ptr %link
  call void @gradalog.tracked.link(ptr %next, ptr %header)
  ret ptr %block
}

define linkonce_odr hidden void @gradalog.tracked.link(ptr %header, ptr %link) alwaysinline nounwind {
  %none = icmp eq ptr %header, null
  br i1 %none, label %done, label %set
set:
  %link.field = getelementptr %gradalog.tracked, ptr %header, i32 0, i32 1
  store ptr %link, ptr %link.field
  br label %done
done:
  ret void
}

define linkonce_odr hidden void @gradalog.tracked.free(ptr %block) noinline nounwind {
  %none = icmp eq ptr %block, null
  br i1 %none, label %done, label %unlink
unlink:
  %header = getelementptr %gradalog.tracked, ptr %block, i64 -1
  %fields = load %gradalog.tracked, ptr %header
  %next = extractvalue %gradalog.tracked %fields, 0
  %link = extractvalue %gradalog.tracked %fields, 1
  %start = extractvalue %gradalog.tracked %fields, 2
  store ptr %next, ptr %link
  call void @gradalog.tracked.link(ptr %next, ptr %link)
  call void @free(ptr %start)
  br label %done
done:
  ret void
}

define linkonce_odr hidden i64 @gradalog.tracked.size(ptr %block) noinline nounwind {
  %none = icmp eq ptr %block, null
  br i1 %none, label %empty, label %read
read:
  %size.field = getelementptr %gradalog.tracked, ptr %block, i64 -1, i32 3
  %size = load i64, ptr %size.field
  ret i64 %size
empty:
  ret i64 0
}

declare ptr @malloc(i64)
declare void @free(ptr)
@stderr = external global ptr
declare i32 @fputs(ptr, ptr)
declare i32 @fflush(ptr)
declare void @abort()
