// Follows the chain with ethers in one of the ways that people do, and prints what it learns.
import { Contract, JsonRpcProvider, WebSocketProvider, id } from "ethers";

const { RPC_URL, WS_URL, GAUNTLET_PARAMS } = process.env;
const { way } = JSON.parse(GAUNTLET_PARAMS);
const provider = way.startsWith("http") ? new JsonRpcProvider(RPC_URL) : new WebSocketProvider(WS_URL);
const FEED = "0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70";
const feed = new Contract(FEED, ["function latestAnswer() view returns (int256)"], provider);
const topics = [id("Transfer(address,address,uint256)")];

const look = async () => console.log("looked", String(await feed.latestAnswer()));
async function scan(fromBlock, toBlock) {
  for (const log of await provider.getLogs({ topics, fromBlock, toBlock })) console.log("saw", log.blockNumber, log.index);
}

// ethers tells of every number since its last poll.
let timer;
function lookAtLast() {
  clearTimeout(timer);
  timer = setTimeout(look, 50);
}

let next;
async function scanBehind(head) {
  const [from, to] = [next ?? head - 4, head - 3];
  next = Math.max(from, to + 1);
  if (from <= to) await scan(from, to);
}

if (way === "timer") setInterval(look, 60_000);
const onBlock = {
  looks: look,
  "http-looks": lookAtLast,
  scans: (number) => scan(number, number),
  "http-scans": (number) => scan(number, number),
  lags: scanBehind,
  timer: () => {},
};
await provider.on("block", onBlock[way]);
