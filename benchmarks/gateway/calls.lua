-- wrk's script: calls the tool `echo` with each token in turn, and checks every reply.
local tokens, expected, sent = {}, nil, 0
local threads = {}
wrong, first_wrong = 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for token in io.lines(args[1]) do table.insert(tokens, "Bearer " .. token) end
  expected = args[2]
  local pause_ms = tonumber(args[3])
  if pause_ms > 0 then delay = function() return pause_ms end end
end

function request()
  sent = sent + 1
  local headers = {
    ["Authorization"] = tokens[sent % #tokens + 1],
    ["Accept"] = "application/json, text/event-stream",
    ["Content-Type"] = "application/json",
    ["MCP-Protocol-Version"] = "2025-11-25",
  }
  local params = '{"name":"echo","arguments":{"text":"Is anyone there?"}}'
  return wrk.format("POST", nil, headers, '{"jsonrpc":"2.0","id":' .. sent .. ',"method":"tools/call","params":' .. params .. "}")
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) then
    if wrong == 0 then first_wrong = status .. " " .. body end
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print("RESULT", summary.requests, failed, latency:percentile(50), latency:percentile(99), threads[1]:get("first_wrong"))
end
