CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TABLE public.memtools_heads (
    user_id text NOT NULL COLLATE pg_catalog."C",
    head text
);
CREATE TABLE public.memtools_jobs (
    user_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    due_at double precision NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    state text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.memtools_messages (
    user_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    turn bigint NOT NULL,
    turn_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    author text,
    body text NOT NULL
);
CREATE TABLE public.memtools_meta (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.memtools_records (
    user_id text NOT NULL COLLATE pg_catalog."C",
    space text NOT NULL COLLATE pg_catalog."C",
    collection text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    rev bigint NOT NULL,
    expires_at double precision,
    terms bytea NOT NULL,
    body text NOT NULL,
    embedding public.vector,
    half_embedding public.halfvec
)
WITH (toast_tuple_target='8160');
CREATE TABLE public.memtools_sessions (
    user_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    epoch text NOT NULL,
    last_seq bigint NOT NULL,
    user_messages bigint NOT NULL,
    edits bigint DEFAULT 0 NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    expires_at double precision,
    summary text
);
INSERT INTO public.memtools_heads VALUES ('ann', '["ee9a5b91b8d6b62d",48,"1cd26ef5",{"memory":2}]');
INSERT INTO public.memtools_heads VALUES ('', '["9d43e53dce779f52",3,"1cd26ef5",{}]');
INSERT INTO public.memtools_heads VALUES ('b:ob {記憶}0000', '["c0c354224fc12e06",6,"1cd26ef5",{}]');
INSERT INTO public.memtools_heads VALUES ('store', '["d2d1b61c84f511bb",7,"",{}]');
INSERT INTO public.memtools_jobs VALUES ('ann', 'expire-records', '', 1800001000, 1, '');
INSERT INTO public.memtools_jobs VALUES ('ann', 'expire-session', 'brief', 1800001000, 1, '');
INSERT INTO public.memtools_jobs VALUES ('b:ob {記憶}0000', 'extract', 's', 1e+15, 1, '["",0.0,2,"UnusableReply: The chat model''s reply was not valid JSON: Expecting value: line 1 column 1 (char 0)"]');
INSERT INTO public.memtools_jobs VALUES ('ann', 'extract', 'queued', 1800000030, 1, '');
INSERT INTO public.memtools_jobs VALUES ('ann', 'index', 'queued', 1800000002, 1, '');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 1, 1, 'eb291daa8614c2987b', '0', 1709251200, NULL, '{"type":"human","content":"My parrot is called Kiwi","id":"parrot","$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 2, 2, 'eb291daa8614c2987b', '1', 1709251200, NULL, '{"type":"ai","content":"","id":"call","tool_calls":[{"name":"note","args":{"pet":"Kiwi"},"id":"c1","type":"tool_call"}],"$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 3, 3, 'eb291daa8614c2987b', '2', 1709251200, NULL, '{"type":"tool","content":"col1\u0000col2","id":"result","tool_call_id":"c1","artifact":{"raw":"/w=="},"status":"error","$types":[[["artifact","raw"],"bytes"]],"$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 4, 4, 'eb291daa8614c2987b', '3', 1709251200, NULL, '{"type":"ai","content":"Noted \ud83d","id":"reply","$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 6, 6, '109f4d140b6fc60769', '0', 1800000000, NULL, '{"type":"human","content":"more 0"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 7, 7, '109f4d140b6fc60769', '1', 1800000000, NULL, '{"type":"human","content":"more 1"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 8, 8, '109f4d140b6fc60769', '2', 1800000000, NULL, '{"type":"human","content":"more 2"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 9, 9, '109f4d140b6fc60769', '3', 1800000000, NULL, '{"type":"human","content":"more 3"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 10, 10, '109f4d140b6fc60769', '4', 1800000000, NULL, '{"type":"human","content":"more 4"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 11, 11, '109f4d140b6fc60769', '5', 1800000000, NULL, '{"type":"human","content":"more 5"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 12, 12, '109f4d140b6fc60769', '6', 1800000000, NULL, '{"type":"human","content":"more 6"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 13, 13, '109f4d140b6fc60769', '7', 1800000000, NULL, '{"type":"human","content":"more 7"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 14, 14, '109f4d140b6fc60769', '8', 1800000000, NULL, '{"type":"human","content":"more 8"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 15, 15, '109f4d140b6fc60769', '9', 1800000000, NULL, '{"type":"human","content":"more 9"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 16, 16, '109f4d140b6fc60769', '10', 1800000000, NULL, '{"type":"human","content":"more 10"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 17, 17, '109f4d140b6fc60769', '11', 1800000000, NULL, '{"type":"human","content":"more 11"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 18, 18, '109f4d140b6fc60769', '12', 1800000000, NULL, '{"type":"human","content":"more 12"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 19, 19, '109f4d140b6fc60769', '13', 1800000000, NULL, '{"type":"human","content":"more 13"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 20, 20, '109f4d140b6fc60769', '14', 1800000000, NULL, '{"type":"human","content":"more 14"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 21, 21, '109f4d140b6fc60769', '15', 1800000000, NULL, '{"type":"human","content":"more 15"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 22, 22, '109f4d140b6fc60769', '16', 1800000000, NULL, '{"type":"human","content":"more 16"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 23, 23, '109f4d140b6fc60769', '17', 1800000000, NULL, '{"type":"human","content":"more 17"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 24, 24, '109f4d140b6fc60769', '18', 1800000000, NULL, '{"type":"human","content":"more 18"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 25, 25, '109f4d140b6fc60769', '19', 1800000000, NULL, '{"type":"human","content":"more 19"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 26, 26, '109f4d140b6fc60769', '20', 1800000000, NULL, '{"type":"human","content":"more 20"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 27, 27, '109f4d140b6fc60769', '21', 1800000000, NULL, '{"type":"human","content":"more 21"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 28, 28, '109f4d140b6fc60769', '22', 1800000000, NULL, '{"type":"human","content":"more 22"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'pets', 29, 29, '109f4d140b6fc60769', '23', 1800000000, NULL, '{"type":"human","content":"more 23"}');
INSERT INTO public.memtools_messages VALUES ('ann', 'brief', 1, 1, '0453e9a68eff1bcc77', '0', 1800000000, 'b:ob {記憶}0000', '{"type":"human","content":"a visit"}');
INSERT INTO public.memtools_messages VALUES ('', 'group', 1, 1, '3f81e9a468a4ec7bea', '0', 1800000000, 'ann', '{"type":"human","content":"hello all"}');
INSERT INTO public.memtools_messages VALUES ('b:ob {記憶}0000', 's', 1, 1, '02219a60ec1834db7e', '0', 1800000000, NULL, '{"type":"human","content":"this one will fail","$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'queued', 1, 1, '8c20f1512d93a0953f', '0', 1799999999, NULL, '{"type":"human","content":"gate code ZEBRA","$extract":1}');
INSERT INTO public.memtools_messages VALUES ('ann', 'queued', 2, 2, '8c20f1512d93a0953f', '1', 1799999999, NULL, '{"type":"human","content":"I row on Sundays","$extract":1}');
INSERT INTO public.memtools_meta VALUES ('format', '1');
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'views', 'profile', 1, NULL, '\x', '{"name":"profile","instructions":"Describe them.","group_by":["user"],"across_users":false,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"a4a12419"}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'views', 'everyone', 2, NULL, '\x', '{"name":"everyone","instructions":"Summarise what these memories say, briefly and without adding anything.","group_by":[],"across_users":true,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"e5832e21"}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'work', 1, NULL, '\x', '{"created_at":1800000000.0,"parent":null}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'old', 3, NULL, '\x', '{"created_at":1800000000.0,"parent":"work","archived":true}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'setting', 'embedding', 'embedding', 3, NULL, '\x', '["1cd26ef5","words",8,null,false]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'collection', '-', 'knowledge', 4, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'version', 'knowledge', 'teav000000001', 6, NULL, '\x', '{"created_at":1800000000.0,"text":"Likes green tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', '', '1', 8, NULL, '\x', '[1,[5]]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'knowledge', 'tea', 7, NULL, '\xb34063ac28ba8589b2d7868e', '{"created_at":1800000000.0,"text":"Likes black tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}],"kind":"episodic","session_id":"pets","version":2,"updated_at":1800000000.0}', '[0,0,0,0.57735026,0,0,0.57735026,0.57735026]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'work', 'key', 9, 1800001000, '\xe3149d3f954f44279e3a973237a4dfe9f37bcc9ec28db9bcfe378d4e95259155c617202951fc1227ff19f02ce1961fcf61e99055a73eef63736e2255429836e0a824c5e9bd1e03bdd4b2dd8c', '{"created_at":1800000000.0,"text":"仓库的备用钥匙在前台"}', '[0,0,0,0,1,0,0,0]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'forgotten', '-', '284f8ade7b526982', 12, NULL, '\x9800000094080000b60d0000', '1800000000.0', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', '', '2', 13, NULL, '\x', '[2,[10]]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'collection', '-', 'knowledge', 1, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'memory', 'knowledge', 'bike', 2, NULL, '\xd07c3d9b43beb7e8eb04bb18', '{"created_at":1800000000.0,"text":"Rides a bicycle"}', '[0.57735026,0,0.57735026,0,0,0,0.57735026,0]', NULL);
INSERT INTO public.memtools_records VALUES ('', 'collection', '-', 'knowledge', 1, NULL, '\x', '{"created_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('', 'memory', 'knowledge', 'hours', 2, NULL, '\xa48370a470a11ab97d7c1d7b', '{"created_at":1800000000.0,"text":"Open from nine"}', '[0.57735026,0.57735026,0,0,0,0,0.57735026,0]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'graph-item', '.prefs.', '.theme', 14, NULL, '\x', '{"namespace":["prefs"],"key":"theme","value":{"dark":true},"created_at":1800000000.0,"updated_at":1800000000.0,"serial":1,"ttl":null,"fields":["$"],"model":"1cd26ef5","vectors":["AAAAAAAAAAAAAAAAAAAAAAAAAADzBDU/AAAAAPMENT8="]}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'membership', 'guests', 'b:ob {記憶}0000', 15, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'membership', 'ann', 'brief', 3, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'membership', 'nobody', 'group', 16, NULL, '\x', '{}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'progress', 'scrub', '-', 5, NULL, '\x', 'null', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'progress', 'index', 's', 4, NULL, '\x', '["0.11866142757353271",1,0,"1cd26ef5"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'message', 's', '000000000001', 5, NULL, '\x2782eefef1866c7a4ebee61d492b2786', '["0.11866142757353271",1,1,1800000000.0,null,true,0]', NULL, '[0.5,0.5,0,0,0,0.5,0,0.5]');
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'index', 'pets', 17, NULL, '\x', '["0.6946601351903474",29,1,"1cd26ef5"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000001', 18, NULL, '\x8dce53b8fbe4fc3d97e2ea3c3e2f8ecc7c6975de', '["0.6946601351903474",1,1,1709251200.0,null,true,4]', NULL, '[0,0.89453125,0.89453125,0,0.89453125,0.89453125,0.89453125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000004', 19, NULL, '\x14fabdcf', '["0.6946601351903474",4,4,1709251200.0,null,false,0]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000006', 20, NULL, '\x7cf2528b21dfdbf4', '["0.6946601351903474",6,6,1800000000.0,null,true,0]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000007', 21, NULL, '\x7cf2528bb7efdc83', '["0.6946601351903474",7,7,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000008', 22, NULL, '\x7cf2528b0dbed51a', '["0.6946601351903474",8,8,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000009', 23, NULL, '\x7cf2528b9b8ed26d', '["0.6946601351903474",9,9,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000010', 24, NULL, '\x7cf2528b381bb6f3', '["0.6946601351903474",10,10,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000011', 25, NULL, '\x7cf2528bae2bb184', '["0.6946601351903474",11,11,1800000000.0,null,true,0]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000012', 26, NULL, '\x7cf2528b147ab81d', '["0.6946601351903474",12,12,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000013', 27, NULL, '\x7cf2528b824abf6a', '["0.6946601351903474",13,13,1800000000.0,null,true,0]', NULL, '[0,0.70703125,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000014', 28, NULL, '\x7cf2528b135700fa', '["0.6946601351903474",14,14,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000015', 29, NULL, '\x7cf2528b8567078d', '["0.6946601351903474",15,15,1800000000.0,null,true,0]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000016', 30, NULL, '\x7cf2528be1255da1', '["0.6946601351903474",16,16,1800000000.0,null,true,0]', NULL, '[0.70703125,0,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000017', 31, NULL, '\x7cf2528b77155ad6', '["0.6946601351903474",17,17,1800000000.0,null,true,0]', NULL, '[0,0,0.70703125,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000018', 32, NULL, '\x7cf2528bcd44534f', '["0.6946601351903474",18,18,1800000000.0,null,true,0]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000019', 33, NULL, '\x7cf2528b5b745438', '["0.6946601351903474",19,19,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000020', 34, NULL, '\x7cf2528bf8e130a6', '["0.6946601351903474",20,20,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000021', 35, NULL, '\x7cf2528b6ed137d1', '["0.6946601351903474",21,21,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000022', 36, NULL, '\x7cf2528bd4803e48', '["0.6946601351903474",22,22,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000023', 37, NULL, '\x7cf2528b42b0393f', '["0.6946601351903474",23,23,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000024', 38, NULL, '\x7cf2528bd3ad86af', '["0.6946601351903474",24,24,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000025', 39, NULL, '\x7cf2528b459d81d8', '["0.6946601351903474",25,25,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.5,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000026', 40, NULL, '\x7cf2528b2276708a', '["0.6946601351903474",26,26,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0,0.70703125,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000027', 41, NULL, '\x7cf2528bb44677fd', '["0.6946601351903474",27,27,1800000000.0,null,true,0]', NULL, '[0,0,0,0,0.70703125,0.70703125,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000028', 42, NULL, '\x7cf2528b0e177e64', '["0.6946601351903474",28,28,1800000000.0,null,true,0]', NULL, '[0,0.70703125,0,0,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'pets', '000000000029', 43, NULL, '\x7cf2528b98277913', '["0.6946601351903474",29,29,1800000000.0,null,true,0]', NULL, '[0,0,0,0.70703125,0.70703125,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'index', 'brief', 44, NULL, '\x', '["0.42300748137066035",1,0,"1cd26ef5"]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'message', 'brief', '000000000001', 45, NULL, '\x43beb7e839e97e43', '["0.42300748137066035",1,1,1800000000.0,"b:ob {記憶}\u0000",true,0]', NULL, '[0,0,0.5,0,0,0,0,0]');
INSERT INTO public.memtools_records VALUES ('ann', 'progress', 'extract', 'pets', 46, NULL, '\x', '["0.6946601351903474",29,1,""]', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'memory', 'knowledge', 'knowledge-1798893935965-00wqr4', 47, NULL, '\x8dce53b8fbe4fc3d97e2ea3c3e2f8ecc7c6975de', '{"created_at":1709251200.0,"text":"My parrot is called Kiwi","session_id":"pets","sources":[{"session":"pets","epoch":"0.6946601351903474","seqs":[1],"message_ids":["parrot"],"said_at":1709251200.0,"captured_at":1800000000.0}]}', '[0,0.4472136,0.4472136,0,0.4472136,0.4472136,0.4472136,0]', NULL);
INSERT INTO public.memtools_records VALUES ('ann', 'view', 'profile', 'a36f9accd7d3753186', 48, NULL, '\x', '{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1798893935965-00wqr4",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0]],"truncated":false,"fingerprint":"5188462c682ae4e933","revision":"a4a12419","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('', 'view', 'profile', 'a36f9accd7d3753186', 3, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] Open from nine\n</stored_facts>","data":null,"sources":[["","knowledge","hours",1800000000.0]],"truncated":false,"fingerprint":"92395a138b68213c66","revision":"a4a12419","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('b:ob {記憶}0000', 'view', 'profile', 'a36f9accd7d3753186', 6, NULL, '\x', '{"text":"<stored_facts>\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"8b5eb926c80cb832a9","revision":"a4a12419","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_records VALUES ('store', 'view', 'everyone', 'a36f9accd7d3753186', 7, NULL, '\x', '{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1798893935965-00wqr4",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0],["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"da84a32662a7288890","revision":"e5832e21","refreshed_at":1800000000.0}', NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('ann', 'pets', '0.6946601351903474', 29, 26, 1, 1800000000, 1800000000, NULL, '["They spoke of a parrot.",[28,28]]');
INSERT INTO public.memtools_sessions VALUES ('ann', 'brief', '0.42300748137066035', 1, 1, 0, 1800000000, 1800000000, 1800001000, NULL);
INSERT INTO public.memtools_sessions VALUES ('', 'group', '0.7641416235045015', 1, 1, 0, 1800000000, 1800000000, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('b:ob {記憶}0000', 's', '0.11866142757353271', 1, 1, 0, 1800000000, 1800000000, NULL, NULL);
INSERT INTO public.memtools_sessions VALUES ('ann', 'queued', '0.7209510772570411', 2, 2, 0, 1800000000, 1800000000, NULL, NULL);
ALTER TABLE ONLY public.memtools_heads
    ADD CONSTRAINT memtools_heads_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.memtools_jobs
    ADD CONSTRAINT memtools_jobs_pkey PRIMARY KEY (user_id, kind, key);
ALTER TABLE ONLY public.memtools_messages
    ADD CONSTRAINT memtools_messages_pkey PRIMARY KEY (user_id, session_id, seq);
ALTER TABLE ONLY public.memtools_meta
    ADD CONSTRAINT memtools_meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.memtools_records
    ADD CONSTRAINT memtools_records_pkey PRIMARY KEY (user_id, space, collection, id);
ALTER TABLE ONLY public.memtools_sessions
    ADD CONSTRAINT memtools_sessions_pkey PRIMARY KEY (user_id, session_id);
CREATE INDEX memtools_jobs_by_due ON public.memtools_jobs USING btree (kind, due_at) WHERE (due_at < ('1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric)::double precision);
CREATE UNIQUE INDEX memtools_messages_by_turn ON public.memtools_messages USING btree (user_id, session_id, turn_id, key) WHERE (turn_id <> ''::text);
CREATE INDEX memtools_records_by_expiry ON public.memtools_records USING btree (user_id, expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX memtools_records_by_rev ON public.memtools_records USING btree (user_id, space, rev) WHERE (rev <> 0);
