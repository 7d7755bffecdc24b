; Checkpoints of a loop: copies of its state at the start of some iterations. All is on the tape.
;
; The state is a list of pieces of memory. Pieces may be added while the loop first runs, and may
; overlap. Each keeps the bytes that it had when it was added; for a checkpoint that is older than
; the piece, those are the right ones, except where an older piece covers them.

%gradalog.checkpoints = type {
  ptr, ; 0: the tape
  i64, ; 1: the budget in bytes, or 0 for a checkpoint at every iteration
  ptr, ; 2: the newest piece
  i64, ; 3: the bytes in a checkpoint
  ptr, ; 4: the latest checkpoint
  ptr, ; 5: checkpoints whose room is free
  i64, ; 6: the bytes that checkpoints take
  i64, ; 7: the iteration of the next checkpoint
  i64, ; 8: the iterations that are yet to be reversed, or 0 if that is not known
  ptr  ; 9: the root of a trie of the pieces, by hash
}
%gradalog.piece = type {
  [2 x ptr], ; 0: its children in the trie
  ptr,       ; 1: the next older piece
  ptr,       ; 2: its address
  i64,       ; 3: its length
  i64,       ; 4: its offset in a checkpoint, or -1 if the loop only reads it
  ptr,       ; 5: its bytes when it was added
  ptr        ; 6: its bytes when the reverse sweep reached the loop
}
; The one before it, its iteration, its size and its room. The bytes follow.
%gradalog.checkpoint = type { ptr, i64, i64, i64 }

@gradalog.has.warned = linkonce_odr hidden global i8 0
@gradalog.over.budget = private constant [87 x i8] c"gradalog: warning: the tape budget does not hold two states of a loop, so 16 are kept\0A\00"

define linkonce_odr hidden ptr @gradalog.checkpoints.create(ptr %tape, i64 %budget, i64 %count) noinline nounwind {
  %all = call ptr @gradalog.tape.take(ptr %tape, i64 80)
  %1 = insertvalue %gradalog.checkpoints zeroinitializer, ptr %tape, 0
  %2 = insertvalue %gradalog.checkpoints %1, i64 %budget, 1
  %3 = insertvalue %gradalog.checkpoints %2, i64 %count, 8
  store %gradalog.checkpoints %3, ptr %all
  ret ptr %all
}

; Makes these bytes part of the state, before the loop writes or, if not `written`, reads them.
define linkonce_odr hidden void @gradalog.checkpoints.keep(ptr %all, ptr %address, i64 %length, i1 %written) noinline nounwind {
start:
  %root = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 9
  %number = ptrtoint ptr %address to i64
  %salt = shl i64 %length, 40
  %salted = xor i64 %number, %salt
  %hash = mul i64 %salted, -7046029254386353131
  %empty = icmp eq i64 %length, 0
  br i1 %empty, label %done, label %look
look:
  %link = phi ptr [ %root, %start ], [ %child, %descend ]
  %bits = phi i64 [ %hash, %start ], [ %rest, %descend ]
  %known = load ptr, ptr %link
  %none = icmp eq ptr %known, null
  br i1 %none, label %add, label %compare
compare:
  %its = load %gradalog.piece, ptr %known
  %its.address = extractvalue %gradalog.piece %its, 2
  %its.length = extractvalue %gradalog.piece %its, 3
  %its.offset = extractvalue %gradalog.piece %its, 4
  %its.written = icmp sge i64 %its.offset, 0
  %same.address = icmp eq ptr %its.address, %address
  %same.length = icmp eq i64 %its.length, %length
  %serves = icmp uge i1 %its.written, %written
  %same.bytes = and i1 %same.address, %same.length
  %same = and i1 %same.bytes, %serves
  br i1 %same, label %done, label %descend
descend:
  %side = lshr i64 %bits, 63
  %rest = shl i64 %bits, 1
  %child = getelementptr ptr, ptr %known, i64 %side
  br label %look
add:
  %newest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 2
  %size.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 3
  %tape = load ptr, ptr %all
  %newest = load ptr, ptr %newest.field
  %size = load i64, ptr %size.field
  %longer = add i64 %size, %length
  %grown = select i1 %written, i64 %longer, i64 %size
  %offset = select i1 %written, i64 %size, i64 -1
  store i64 %grown, ptr %size.field
  %piece = call ptr @gradalog.tape.take(ptr %tape, i64 64)
  %first = call ptr @gradalog.tape.take(ptr %tape, i64 %length)
  call void @llvm.memcpy.p0.p0.i64(ptr %first, ptr %address, i64 %length, i1 false)
  %0 = insertvalue %gradalog.piece zeroinitializer, ptr %newest, 1
  %1 = insertvalue %gradalog.piece %0, ptr %address, 2
  %2 = insertvalue %gradalog.piece %1, i64 %length, 3
  %3 = insertvalue %gradalog.piece %2, i64 %offset, 4
  %4 = insertvalue %gradalog.piece %3, ptr %first, 5
  store %gradalog.piece %4, ptr %piece
  store ptr %piece, ptr %link
  store ptr %piece, ptr %newest.field
  br label %done
done:
  ret void
}

; Chooses the next checkpoint after the one at `iteration`, by Griewank's binomial schedule. With c
; checkpoints, and no iteration run more than r times, C(c + r, r) iterations can be reversed.
define linkonce_odr hidden void @gradalog.checkpoints.plan(ptr %all, i64 %iteration) noinline nounwind {
start:
  %now = load %gradalog.checkpoints, ptr %all
  %budget = extractvalue %gradalog.checkpoints %now, 1
  %size = extractvalue %gradalog.checkpoints %now, 3
  %used = extractvalue %gradalog.checkpoints %now, 6
  %end = extractvalue %gradalog.checkpoints %now, 8
  %unlimited = icmp eq i64 %budget, 0
  br i1 %unlimited, label %done, label %count
count:
  %left = call i64 @llvm.usub.sat.i64(i64 %budget, i64 %used)
  %each = call i64 @llvm.umax.i64(i64 %size, i64 1)
  %free = udiv i64 %left, %each
  %steps = sub i64 %end, %iteration
  %no.room = icmp eq i64 %free, 0
  %no.need = icmp slt i64 %steps, 2
  %never = or i1 %no.room, %no.need
  %n = sitofp i64 %steps to double
  %others = uitofp i64 %free to double
  %c = fadd double %others, 1.0
  br i1 %never, label %done, label %repeat
repeat:
  %r = phi double [ 1.0, %count ], [ %r.next, %repeat ]
  %before = phi double [ 1.0, %count ], [ %reach, %repeat ]
  %top = fadd double %c, %r
  %product = fmul double %before, %top
  %reach = fdiv double %product, %r
  %r.next = fadd double %r, 1.0
  %short = fcmp olt double %reach, %n
  br i1 %short, label %repeat, label %choose
choose:
  %scaled = fmul double %before, %c
  %lower = fsub double %top, 1.0
  %with.fewer = fdiv double %scaled, %lower
  %most = fsub double %n, %with.fewer
  %is.less = fcmp olt double %most, %before
  %chosen = select i1 %is.less, double %most, double %before
  %whole = fptosi double %chosen to i64
  %advance = call i64 @llvm.smax.i64(i64 %whole, i64 1)
  br label %done
done:
  %distance = phi i64 [ 1, %start ], [ -1, %count ], [ %advance, %choose ]
  %planned = add i64 %iteration, %distance
  %planned.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 7
  store i64 %planned, ptr %planned.field
  ret void
}

; The state is that at the start of `iteration`. Makes a checkpoint, if one is planned and fits.
define linkonce_odr hidden void @gradalog.checkpoints.visit(ptr %all, i64 %iteration) noinline nounwind {
start:
  %now = load %gradalog.checkpoints, ptr %all
  %tape = extractvalue %gradalog.checkpoints %now, 0
  %budget = extractvalue %gradalog.checkpoints %now, 1
  %newest = extractvalue %gradalog.checkpoints %now, 2
  %size = extractvalue %gradalog.checkpoints %now, 3
  %latest = extractvalue %gradalog.checkpoints %now, 4
  %spare = extractvalue %gradalog.checkpoints %now, 5
  %used = extractvalue %gradalog.checkpoints %now, 6
  %planned = extractvalue %gradalog.checkpoints %now, 7
  %due = icmp eq i64 %iteration, %planned
  br i1 %due, label %check, label %done
check:
  %half = lshr i64 %budget, 1
  %too.large = icmp ugt i64 %size, %half
  %limited = icmp ne i64 %budget, 0
  %hopeless = and i1 %too.large, %limited
  br i1 %hopeless, label %raise, label %weigh
raise: ; With one checkpoint, the time would grow with the square of the trip count.
  %raised = shl i64 %size, 4
  %budget.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 1
  store i64 %raised, ptr %budget.field
  %warned = atomicrmw xchg ptr @gradalog.has.warned, i8 1 monotonic
  %is.new = icmp eq i8 %warned, 0
  br i1 %is.new, label %warn, label %weigh
warn:
  call void @gradalog.say(ptr @gradalog.over.budget)
  br label %weigh
weigh:
  %most = phi i64 [ %budget, %check ], [ %raised, %raise ], [ %raised, %warn ]
  %more = add i64 %used, %size
  %within = icmp ule i64 %more, %most
  %unlimited = icmp eq i64 %budget, 0
  %fits = or i1 %within, %unlimited
  br i1 %fits, label %look, label %done
look:
  %none = icmp eq ptr %spare, null
  br i1 %none, label %make, label %measure
measure:
  %old = load %gradalog.checkpoint, ptr %spare
  %next.spare = extractvalue %gradalog.checkpoint %old, 0
  %old.room = extractvalue %gradalog.checkpoint %old, 3
  %spare.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 5
  store ptr %next.spare, ptr %spare.field
  %enough = icmp uge i64 %old.room, %size
  br i1 %enough, label %fill, label %make
make:
  %whole = add i64 %size, 32
  %made = call ptr @gradalog.tape.take(ptr %tape, i64 %whole)
  br label %fill
fill:
  %checkpoint = phi ptr [ %spare, %measure ], [ %made, %make ]
  %room = phi i64 [ %old.room, %measure ], [ %size, %make ]
  %0 = insertvalue %gradalog.checkpoint poison, ptr %latest, 0
  %1 = insertvalue %gradalog.checkpoint %0, i64 %iteration, 1
  %2 = insertvalue %gradalog.checkpoint %1, i64 %size, 2
  %3 = insertvalue %gradalog.checkpoint %2, i64 %room, 3
  store %gradalog.checkpoint %3, ptr %checkpoint
  %latest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 4
  %used.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 6
  store ptr %checkpoint, ptr %latest.field
  store i64 %more, ptr %used.field
  %bytes = getelementptr %gradalog.checkpoint, ptr %checkpoint, i64 1
  br label %pieces
pieces:
  %piece = phi ptr [ %newest, %fill ], [ %older, %read ], [ %older, %copy ]
  %last = icmp eq ptr %piece, null
  br i1 %last, label %plan, label %read
read:
  %its = load %gradalog.piece, ptr %piece
  %older = extractvalue %gradalog.piece %its, 1
  %address = extractvalue %gradalog.piece %its, 2
  %length = extractvalue %gradalog.piece %its, 3
  %offset = extractvalue %gradalog.piece %its, 4
  %written = icmp sge i64 %offset, 0
  br i1 %written, label %copy, label %pieces
copy:
  %place = getelementptr i8, ptr %bytes, i64 %offset
  call void @llvm.memcpy.p0.p0.i64(ptr %place, ptr %address, i64 %length, i1 false)
  br label %pieces
plan:
  call void @gradalog.checkpoints.plan(ptr %all, i64 %iteration)
  br label %done
done:
  ret void
}

; Goes back to the latest checkpoint at or before `wanted`, and gives its iteration.
define linkonce_odr hidden i64 @gradalog.checkpoints.seek(ptr %all, i64 %wanted) noinline nounwind {
start:
  %newest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 2
  %latest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 4
  %spare.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 5
  %used.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 6
  %end.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 8
  %newest = load ptr, ptr %newest.field
  br label %look
look:
  %checkpoint = load ptr, ptr %latest.field
  %head = load %gradalog.checkpoint, ptr %checkpoint
  %iteration = extractvalue %gradalog.checkpoint %head, 1
  %size = extractvalue %gradalog.checkpoint %head, 2
  %bytes = getelementptr %gradalog.checkpoint, ptr %checkpoint, i64 1
  %spent = icmp sgt i64 %iteration, %wanted
  br i1 %spent, label %drop, label %pieces
drop:
  %before = extractvalue %gradalog.checkpoint %head, 0
  %spare = load ptr, ptr %spare.field
  %used = load i64, ptr %used.field
  %less = sub i64 %used, %size
  store ptr %before, ptr %latest.field
  store ptr %spare, ptr %checkpoint
  store ptr %checkpoint, ptr %spare.field
  store i64 %less, ptr %used.field
  br label %look
pieces:
  %piece = phi ptr [ %newest, %look ], [ %older, %read ], [ %older, %copy ]
  %last = icmp eq ptr %piece, null
  br i1 %last, label %done, label %read
read:
  %its = load %gradalog.piece, ptr %piece
  %older = extractvalue %gradalog.piece %its, 1
  %address = extractvalue %gradalog.piece %its, 2
  %length = extractvalue %gradalog.piece %its, 3
  %offset = extractvalue %gradalog.piece %its, 4
  %first = extractvalue %gradalog.piece %its, 5
  %written = icmp sge i64 %offset, 0
  br i1 %written, label %copy, label %pieces
copy:
  %place = getelementptr i8, ptr %bytes, i64 %offset
  %inside = icmp ult i64 %offset, %size
  %source = select i1 %inside, ptr %place, ptr %first
  call void @llvm.memcpy.p0.p0.i64(ptr %address, ptr %source, i64 %length, i1 false)
  br label %pieces
done:
  %end = add i64 %wanted, 1
  store i64 %end, ptr %end.field
  call void @gradalog.checkpoints.plan(ptr %all, i64 %iteration)
  ret i64 %iteration
}

; The reverse sweep has reached the loop: notes how it finds the state, for `put_back`.
define linkonce_odr hidden void @gradalog.checkpoints.hold(ptr %all) noinline nounwind {
start:
  %newest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 2
  %newest = load ptr, ptr %newest.field
  %tape = load ptr, ptr %all
  br label %pieces
pieces:
  %piece = phi ptr [ %newest, %start ], [ %older, %copy ]
  %last = icmp eq ptr %piece, null
  br i1 %last, label %done, label %copy
copy:
  %its = load %gradalog.piece, ptr %piece
  %older = extractvalue %gradalog.piece %its, 1
  %address = extractvalue %gradalog.piece %its, 2
  %length = extractvalue %gradalog.piece %its, 3
  %held = call ptr @gradalog.tape.take(ptr %tape, i64 %length)
  call void @llvm.memcpy.p0.p0.i64(ptr %held, ptr %address, i64 %length, i1 false)
  %held.field = getelementptr %gradalog.piece, ptr %piece, i32 0, i32 6
  store ptr %held, ptr %held.field
  br label %pieces
done:
  ret void
}

; Puts back what the loop only reads, as it was then; or, when `leaving`, all as `hold` found it.
; Memory that may be read-only is not written unless it has changed.
define linkonce_odr hidden void @gradalog.checkpoints.put_back(ptr %all, i1 %leaving, i1 %careful) noinline nounwind {
start:
  %newest.field = getelementptr %gradalog.checkpoints, ptr %all, i32 0, i32 2
  %newest = load ptr, ptr %newest.field
  br label %pieces
pieces:
  %piece = phi ptr [ %newest, %start ], [ %older, %if.written ], [ %older, %compare ], [ %older, %copy ]
  %last = icmp eq ptr %piece, null
  br i1 %last, label %done, label %read
read:
  %its = load %gradalog.piece, ptr %piece
  %older = extractvalue %gradalog.piece %its, 1
  %address = extractvalue %gradalog.piece %its, 2
  %length = extractvalue %gradalog.piece %its, 3
  %offset = extractvalue %gradalog.piece %its, 4
  %first = extractvalue %gradalog.piece %its, 5
  %held = extractvalue %gradalog.piece %its, 6
  %source = select i1 %leaving, ptr %held, ptr %first
  %written = icmp sge i64 %offset, 0
  br i1 %written, label %if.written, label %if.read
if.written:
  br i1 %leaving, label %copy, label %pieces
if.read:
  br i1 %careful, label %compare, label %copy
compare:
  %order = call i32 @memcmp(ptr %address, ptr %source, i64 %length)
  %same = icmp eq i32 %order, 0
  br i1 %same, label %pieces, label %copy
copy:
  call void @llvm.memcpy.p0.p0.i64(ptr %address, ptr %source, i64 %length, i1 false)
  br label %pieces
done:
  ret void
}

declare ptr @gradalog.tape.take(ptr, i64)
declare void @gradalog.say(ptr)
declare i32 @memcmp(ptr, ptr, i64)
